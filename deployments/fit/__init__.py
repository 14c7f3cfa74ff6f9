"""Whether a spec fits its resource group, as pure functions of numbers."""
