"""Brings what runs in line with what is stored, one short pass at a time."""
