"""A flow to pictures."""
