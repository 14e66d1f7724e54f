"""Cross-validation over any fitting function."""
