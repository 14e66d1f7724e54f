"""Match the columns of chunks that were read apart: by name, and level by level."""

import numpy as np

from lars_path.inputs.arrays import show
from lars_path.inputs.schema import Levels, Schema, sort_levels
from lars_path.runtime.types import Indices


def match_inputs(part: Schema, whole: Schema) -> list[int]:
    """Return the position in `whole` of each input of `part`: by name, if both have names."""
    if part.labels is None or whole.labels is None or part.labels == whole.labels:
        if part.n_inputs != whole.n_inputs:
            raise ValueError(
                f"X has {part.n_inputs} columns, but the other rows have {whole.n_inputs}. "
                "Give every chunk the same columns."
            )
        return list(range(whole.n_inputs))
    place = {name: j for j, name in enumerate(whole.input_names)}
    if unshared := place.keys() ^ set(part.input_names):
        raise ValueError(
            f"The columns {show(sorted(unshared))} are in some rows but not in others. "
            "Columns are matched by name: give every chunk the same ones."
        )
    return [place[name] for name in part.input_names]


def unite(first: Schema, second: Schema) -> Schema:
    """Return the schema that both sets of rows would have had if read together."""
    inputs, orders = match_inputs(second, first), dict(first.orders)
    _require_same_kinds(second, first, inputs)
    seen = {j: set(levels) for j, levels in first.categories}
    for (j, levels), (_, order) in zip(second.categories, second.orders, strict=True):
        seen[inputs[j]].update(levels)
        orders[inputs[j]] = _unite_orders(orders[inputs[j]], order)
    single = tuple({*first.single_precision, *(inputs[j] for j in second.single_precision)})
    whole = Schema(first.n_inputs, first.labels or second.labels, single_precision=single)
    return whole.with_levels(orders, seen)


def places_in(part: Schema, whole: Schema) -> Indices:
    """Return the position in `whole` of each coded column of `part`."""
    inputs = match_inputs(part, whole)
    _require_same_kinds(part, whole, inputs)
    places = np.searchsorted(whole.sources, inputs)[part.sources]
    for j, levels in part.categories:
        rank = {level: i for i, level in enumerate(dict(whole.categories)[inputs[j]])}
        if unseen := [level for level in levels if level not in rank]:
            raise ValueError(
                f"Column {show(part.input_names[j])} has the level {show(unseen[0])}, which was "
                "not seen in the fit. Refit with rows that have it."
            )
        places[part.sources == j] += [rank[level] for level in levels]
    return places


def _require_same_kinds(part: Schema, whole: Schema, inputs: list[int]) -> None:
    if mixed := {inputs[j] for j, _ in part.categories} ^ {j for j, _ in whole.categories}:
        name = show(whole.input_names[min(mixed)])
        raise ValueError(
            f"Column {name} is categorical in some rows and numeric in others. Give it one dtype, "
            f"or pass categorical=[{name}] to every lp.Moments."
        )


def _unite_orders(first: Levels, second: Levels) -> Levels:
    """Keep an order that covers both. Otherwise sort, unless the levels have an order of theirs."""
    union = tuple(dict.fromkeys([*first, *second]))
    for order in (first, second):
        if len(order) == len(union):
            return order
    if first == sort_levels(first) and second == sort_levels(second):
        return sort_levels(union)
    return union
