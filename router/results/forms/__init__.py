"""Turns a stream into the whole reply that is stored, and a whole reply into a stream."""
