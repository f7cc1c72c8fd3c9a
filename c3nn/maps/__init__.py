"""Simulating, reading, observing and storing maps."""
