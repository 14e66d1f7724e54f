"""Oracles that share no code with the package, hard inputs, and ways to reach the engine."""
