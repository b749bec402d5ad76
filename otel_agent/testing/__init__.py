"""Helpers for testing agents with pytest."""
