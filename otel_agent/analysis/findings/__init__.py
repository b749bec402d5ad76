"""What went wrong in a run, read from its steps with no model call."""
