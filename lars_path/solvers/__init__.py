"""The mathematics, on plain arrays and the design interface."""
