"""The service: intake, queries and footprint."""
