"""A flow to files."""
