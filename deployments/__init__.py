"""Services: their spec and its checks, the actions on them, and the reconciler that runs them."""
