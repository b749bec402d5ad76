"""From a program's values to masked JSON."""
