"""What administrators manage. `kind.py` holds what all kinds have in common."""
