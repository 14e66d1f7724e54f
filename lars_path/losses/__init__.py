"""Smooth convex losses: their values, gradients and Hessians in the linear predictor eta.

A `Loss` is the formula. A `Likelihood` is a loss bound to its data, and is what solvers use.
A `Family` is what a fitted path remembers of both. `reading.read_family` makes the last two.
"""
