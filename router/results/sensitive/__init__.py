"""Keeps declared data out of the result cache."""

from router.results.sensitive.budget import OverBudgetError
from router.results.sensitive.rules import Rules

__all__ = ["OverBudgetError", "Rules"]
