"""Files of spans: what `import` and `replay` read."""
