"""The immutable results.

A `Record` holds what a solver found, and a `Path` is the user's view of one. Criteria, checks,
predictions and plots are functions of a record, each written once.
"""
