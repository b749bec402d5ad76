"""Measurements of otel-agent beside its peers. Run `python -m benchmarks --help`."""
