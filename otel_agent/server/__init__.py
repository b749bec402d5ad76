"""The service: OTLP intake, the query API and the dashboard."""
