"""Files to a Case."""
