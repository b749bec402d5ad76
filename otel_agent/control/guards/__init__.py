"""Limits on a run, and how it is stopped."""
