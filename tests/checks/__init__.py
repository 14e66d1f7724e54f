"""Oracles and hard inputs that share no code with the package."""
