"""Reading the groups of a group lasso, and their weights."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from lars_path.inputs.arrays import is_collection, show
from lars_path.inputs.coding import is_missing
from lars_path.inputs.options import read_number
from lars_path.inputs.schema import Schema, level_name
from lars_path.inputs.tables import is_labelled
from lars_path.problems.records import Specification
from lars_path.runtime.types import Floats, Indices

_FORMS = (
    "Pass one label for each column, a list of lists of columns, "
    "or a mapping from each group's name to its columns."
)


class Groups(NamedTuple):
    """A partition of the coded columns: column j is in group ``labels[j]``."""

    labels: Indices
    names: tuple[str, ...]
    weights: Floats


def read_groups(groups: Any, group_weights: Any, spec: Specification) -> Groups:
    """Read the groups. Each input column that they leave out is a group by itself."""
    schema = spec.schema
    labels = np.full(schema.n_columns, -1, dtype=np.intp)
    names: list[str] = []
    for name, columns in _members(groups, schema):
        if len(taken := columns[labels[columns] >= 0]):
            raise ValueError(
                f"groups puts column {schema.name(taken[0])!r} in both {names[labels[taken[0]]]!r} "
                f"and {name!r}. Groups cannot overlap: keep it in one, or repeat the column in X."
            )
        labels[columns] = len(names)
        names.append(name)
    alone, labels_alone = np.unique(schema.sources[labels < 0], return_inverse=True)
    labels[labels < 0] = len(names) + labels_alone
    names += [schema.input_names[j] for j in alone]
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise ValueError(
            f"groups gives two groups the name {repeated!r}; a column that is in no group forms "
            "one under its own name. Rename one of them."
        )
    included = np.ones(len(labels), dtype=bool) if spec.excluded is None else ~spec.excluded
    sizes = np.bincount(labels[included], minlength=len(names))
    weights = _read_weights(group_weights, names, np.sqrt(sizes))
    factors = _group_factors(labels[included], spec.penalty[included], names)
    return Groups(labels, tuple(names), weights * factors)


def _members(groups: Any, schema: Schema) -> list[tuple[str, Indices]]:
    """The name and the coded columns of each group that the user gave."""
    if groups is None:
        return []
    if isinstance(groups, Mapping):
        return [_listed(level_name(name), keys, schema) for name, keys in groups.items()]
    if not is_collection(groups) or isinstance(groups, set | frozenset):
        raise TypeError(f"groups={show(groups)} does not describe groups. {_FORMS}")
    items = list(groups)
    if any(map(is_collection, items)):
        return [_listed(str(g), keys, schema) for g, keys in enumerate(items)]
    if is_labelled(groups):
        return _labelled(items, [schema.positions(key, "groups") for key in groups.index])
    places = schema.spread(len(items), f"groups has {len(items)} labels", _FORMS)
    return _labelled([items[k] for k in places.tolist()], np.arange(len(places))[:, None])


def _listed(name: str, keys: Any, schema: Schema) -> tuple[str, Indices]:
    keys = list(keys) if is_collection(keys) else [keys]
    if not keys:
        raise ValueError(f"groups has no columns in the group {name!r}. Fill it or remove it.")
    return name, np.concatenate([schema.positions(key, "groups") for key in keys])


def _labelled(labels: list[Any], columns: Iterable[Indices]) -> list[tuple[str, Indices]]:
    """Groups in the order of their labels, or of first appearance if labels cannot be sorted."""
    members: dict[Hashable, list[Indices]] = {}
    for position, (label, own) in enumerate(zip(labels, columns, strict=True)):
        if is_missing(label):
            raise ValueError(
                f"groups has the missing label {label} at position {position}. "
                "Give that column a label of its own."
            )
        members.setdefault(label, []).append(own)
    try:
        order = sorted(members)  # type: ignore[type-var]
    except TypeError:
        order = list(members)
    return [(level_name(label), np.concatenate(members[label])) for label in order]


def _read_weights(value: Any, names: list[str], default: Floats) -> Floats:
    if value is None:
        return default
    if isinstance(value, Mapping) or is_labelled(value):
        given = {level_name(name): weight for name, weight in value.items()}
    elif is_collection(value) and len(listed := list(value)) == len(names):
        given = dict(zip(names, listed, strict=True))
    else:
        raise ValueError(
            f"group_weights={show(value)} is not one weight for each of the {len(names)} groups, "
            f"{show(names)}. Give one each in that order, or a mapping by name."
        )
    if unknown := sorted(given.keys() - set(names)):
        raise ValueError(
            f"group_weights refers to {unknown[0]!r}, which is not a group. "
            f"The groups are {show(names)}."
        )
    weights = default.copy()
    for g, name in enumerate(names):
        if name in given:
            weights[g] = read_number(given[name], f"group_weights[{name!r}]")
    return weights


def _group_factors(labels: Indices, factors: Floats, names: list[str]) -> Floats:
    """The one penalty factor that the columns of each group share."""
    by_group = np.ones(len(names))
    by_group[labels] = factors
    if len(differs := labels[by_group[labels] != factors]):
        raise ValueError(
            f"penalty_factor differs within the group {names[differs[0]]!r}, which has one "
            "penalty. Give its columns the same factor (or inf), or use group_weights=."
        )
    return by_group
