"""What the router can tell of its traffic: how it fared, and why it missed the cache."""
