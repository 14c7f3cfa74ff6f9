"""Keeps declared data out of the result cache."""

from router.results.sensitive.rules import Rules

__all__ = ["Rules"]
