"""How far a slowly turning residual strays from a straight line, which screening must allow for."""

import numpy as np

from lars_path.runtime.types import Floats


def distance_to_chords(points: Floats, starts: Floats, ends: Floats) -> float:
    """The farthest that any point is from its segment. One start and end may serve them all."""
    offsets = points - starts
    chords = np.broadcast_to(ends - starts, offsets.shape)
    lengths = np.einsum("ij,ij->i", chords, chords)
    along = np.einsum("ij,ij->i", offsets, chords) / np.where(lengths > 0, lengths, 1.0)
    offsets -= np.clip(along, 0, 1)[:, None] * chords
    return float(np.sqrt(np.einsum("ij,ij->i", offsets, offsets).max()))
