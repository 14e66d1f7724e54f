"""Paths that bend between their events."""
