"""The small personal assistant that `otel-agent demo` runs, and its scripted model."""
