"""How sure: intervals, p-values and selection frequencies, from the exact paths."""
