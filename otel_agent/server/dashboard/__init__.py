"""The pages that `otel-agent serve` shows in a browser."""
