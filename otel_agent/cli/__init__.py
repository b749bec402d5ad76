"""The `otel-agent` command, one module per subcommand."""
