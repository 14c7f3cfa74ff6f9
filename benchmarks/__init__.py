"""Measurements, one command each: `bin/bench NAME --help`."""
