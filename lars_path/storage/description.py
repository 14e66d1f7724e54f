"""What models and paths both record: their input columns, their family and a baseline hazard."""

from collections.abc import Hashable

import numpy as np

from lars_path.inputs.schema import Schema
from lars_path.losses.base import Family, Loss
from lars_path.losses.cox import Baseline, Cox
from lars_path.losses.glm import Tweedie
from lars_path.losses.reading import LOSSES, is_built_in
from lars_path.storage.fields import Document, Fields, Shape, UnreadableError, require_size
from lars_path.storage.labels import read_labels, write_labels


def write_inputs(schema: Schema) -> Document:
    """Describe the columns of X."""
    unseen = dict(schema.unseen)
    return {
        "count": schema.n_inputs,
        "labels": None if schema.labels is None else write_labels(schema.labels),
        "categorical": [
            {"input": j, "levels": write_labels(levels), "unseen": write_labels(unseen.get(j, ()))}
            for j, levels in schema.categories
        ],
    }


def read_inputs(fields: Fields) -> Schema:
    """Undo `write_inputs`."""
    count = fields.count("count", at_least=1)
    require_size(8 * count, fields.max_bytes)
    labels = _optional_labels(fields, "labels", distinct=False)  # 1 and 1.0 have different names.
    if labels is not None and not len(labels) == len(set(map(str, labels))) == count:
        fields.refuse("labels", f"should hold {count} different labels")
    categories, unseen, first = [], [], 0
    for part in fields.parts("categorical"):
        j, levels = part.count("input", count, first), read_labels(part, "levels")
        if not levels:
            part.refuse("levels", "is empty")
        categories.append((j, levels))
        if others := read_labels(part, "unseen"):
            unseen.append((j, others))
        first = j + 1
    return Schema(count, labels, tuple(categories), tuple(unseen))


def write_family(family: Family) -> Document:
    """Describe a family. Of a user's loss there is only its name."""
    loss = family.loss
    document: Document = {"name": loss.name}
    if not is_built_in(loss):
        document = {"name": "custom", "loss": loss.name}
    elif isinstance(loss, Cox):
        document["ties"] = loss.ties
    elif isinstance(loss, Tweedie) and loss.name == "tweedie":
        document["power"] = float(loss.power)
    for key, labels in {"classes": family.classes, "strata": family.strata}.items():
        document[key] = None if labels is None else write_labels(labels)
    return document | {"has_offset": family.has_offset}


def read_family(fields: Fields, own: Loss | None) -> Family:
    """Undo `write_family`, with the user's `own` loss if it was fitted with one."""
    name = fields.text("name", [*LOSSES, "tweedie", "custom"])
    classes, strata = _optional_labels(fields, "classes"), _optional_labels(fields, "strata")
    count = 0 if classes is None else len(classes)
    expected = {"binomial": 2, "multinomial": max(count, 2), "custom": count}.get(name, 0)
    if count != expected:
        fields.refuse("classes", f"has {count} labels, and should have {expected}")
    outputs = count if name == "multinomial" else 1
    loss = _read_loss(fields, name, own)
    return Family(loss, classes, outputs, fields.flag("has_offset"), strata)


def _read_loss(fields: Fields, name: str, own: Loss | None) -> Loss:
    if name == "custom":
        wanted = fields.text("loss")
        if own is None or own.name != wanted:
            raise UnreadableError(
                f"was fitted with your own loss {wanted}{f', not {own.name}' if own else ''}, and "
                f"no file holds code. Pass it again, as in lp.load(file, family={wanted}())."
            )
        return own
    if own is not None:
        raise UnreadableError(f"holds its own family, {name}. Leave family= out.")
    if name == "tweedie":
        if not 1 <= (power := fields.number("power")) <= 2:
            fields.refuse("power", "should be from 1 to 2")
        return Tweedie(power)
    return Cox(fields.text("ties", ["efron", "breslow"])) if name == "cox" else LOSSES[name]


def write_baseline(baseline: Baseline) -> Document:
    """Describe a baseline hazard, or several that share their times."""
    logs = baseline.log_cumulative_hazard
    return {"strata": baseline.strata, "times": baseline.times, "log_cumulative_hazard": logs}


def read_baseline(fields: Fields, family: Family, leading: Shape = ()) -> Baseline | None:
    """Undo `write_baseline`, which a Cox model must have. `leading` counts several of them."""
    if not isinstance(family.loss, Cox):
        return None
    fields = fields.part("baseline_hazard")
    times = fields.floats("times", (None,))
    strata = fields.integers("strata", times.shape, len(family.strata or [None]))
    if (np.diff(times)[np.diff(strata) == 0] <= 0).any() or (np.diff(strata) < 0).any():
        fields.refuse("times", "should rise within each stratum, and the strata be in order")
    return Baseline(strata, times, fields.floats("log_cumulative_hazard", (*leading, len(times))))


def per_class(family: Family) -> tuple[int, ...]:
    """The axis that a multinomial adds to coefficients and intercepts."""
    return (family.n_outputs,) if family.n_outputs > 1 else ()


def _optional_labels(
    fields: Fields, key: str, distinct: bool = True
) -> tuple[Hashable, ...] | None:
    return None if fields.value(key) is None else read_labels(fields, key, distinct)
