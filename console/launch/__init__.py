"""What `keepwarm up` does."""
