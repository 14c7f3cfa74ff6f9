"""The gateway in front of a service's pods."""
