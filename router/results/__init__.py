"""The result cache: whole answers, kept in the router."""
