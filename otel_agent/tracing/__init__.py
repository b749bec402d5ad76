"""What records a program: configuration, the decorator, values, streams and logs."""
