"""The public fitting functions: prepare, solve, wrap."""
