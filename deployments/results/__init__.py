"""The console's side of the result cache: invalidation, figures and a view of its entries."""
