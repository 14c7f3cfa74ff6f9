"""What runs a service's processes."""
