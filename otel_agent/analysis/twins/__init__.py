"""Telling which spans describe the same real call."""
