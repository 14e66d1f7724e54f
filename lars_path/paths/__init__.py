"""The immutable results and their queries."""
