"""Pure functions from a trace's steps to its tree, totals, findings and differences."""
