"""`save` and `load`."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path as FilePath
from typing import IO, Any
from uuid import uuid4

from lars_path.inputs.options import read_number
from lars_path.losses.base import Loss
from lars_path.paths.base import Path
from lars_path.paths.model import Model
from lars_path.storage.containers import FOREIGN, read_document, write_archive, write_json
from lars_path.storage.description import read_family, read_inputs
from lars_path.storage.fields import Fields, UnreadableError
from lars_path.storage.models import read_model, write_model
from lars_path.storage.paths import read_path, write_path

FORMAT, VERSION = "lars_path", 1


def save(result: Model | Path, file: str | os.PathLike[str], *, lambdas: Any = None) -> None:
    """Write a model as JSON, or a path as a NumPy archive, for `load` in any later release.

    The file holds no code and no training rows, except that a signal's fit comes with its data.
    A save that fails leaves an older file whole.

    Parameters
    ----------
    result : Model or Path
    file : str or path-like
        The name to write, as it is given. Use ".json" for a model and ".npz" for a path.
    lambdas : float or sequence of float, optional
        For a curved path: more lambdas at which the loaded path should answer, beside its own
        `lambdas` and the choices of its criteria and of its cross-validation.

    Returns
    -------
    None
    """
    if not isinstance(result, Model | Path):
        raise TypeError(
            f"save takes a model or a path, not a {type(result).__name__}. Of a cross-validation, "
            "save cv.best() or cv.path."
        )
    is_model, target = isinstance(result, Model), FilePath(file)
    content, suffix, other = ("model", ".json", ".npz") if is_model else ("path", ".npz", ".json")
    if target.suffix.lower() == other:
        raise ValueError(f"A {content} is not saved as {other}. End the file's name with {suffix}.")
    if isinstance(result, Path):
        extra = () if lambdas is None else result.record.read(lambdas, "lambda").s
        body = write_path(result, extra)
    elif lambdas is None:
        body = write_model(result)
    else:
        raise TypeError("lambdas= is for a path, and a model has only one. Leave it out.")
    head = {"format": FORMAT, "version": VERSION, "content": content}
    with _replacing(target) as stream:
        (write_json if is_model else write_archive)(head | body, stream)


def load(
    file: str | os.PathLike[str], *, family: Loss | None = None, max_bytes: float = 2**28
) -> Any:
    """Read a model or a path that `save` wrote. No code in the file is run.

    Parameters
    ----------
    file : str or path-like
    family : Loss, optional
        Your own loss, if the result was fitted with one.
    max_bytes : float, default 2**28
        The largest file to read, before or after it is decompressed: 268 MB.

    Returns
    -------
    Model or Path
        A curved path answers only at the lambdas that were stored.

    Raises
    ------
    ValueError
        If the file is damaged, foreign, too large, or of a newer format.
    """
    if not isinstance(family, Loss | None):
        raise TypeError(
            "family= takes only an instance of your own lp.Loss. Files name the others."
        )
    limit = read_number(max_bytes, "max_bytes")
    with FilePath(file).open("rb") as stream:
        try:
            return _read(read_document(stream, limit), family)
        except UnreadableError as error:
            raise ValueError(f"{file} {error}") from None


def _read(fields: Fields, own: Loss | None) -> Model | Path:
    if fields.document.get("format") != FORMAT:
        raise UnreadableError(f'{FOREIGN}: its field "format" is not "{FORMAT}".')
    if (version := fields.integers("version", at_least=1)) > VERSION:
        raise UnreadableError(
            f"has the format version {version}, and this release reads up to version "
            f"{VERSION}. Upgrade lars_path."
        )
    read = read_model if fields.text("content", ["model", "path"]) == "model" else read_path
    return read(fields, read_inputs(fields), read_family(fields, own))


@contextmanager
def _replacing(file: FilePath) -> Iterator[IO[bytes]]:
    """Write beside a file, and take its place only once everything is on the disk."""
    target = file.resolve()  # A link keeps pointing where it did.
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save {file}: there is no folder {target.parent}.")
    if target.exists() and not target.is_file():
        raise OSError(f"Cannot save {file}: it is a folder or a device. Name a file.")
    draft = target.with_name(f".{uuid4().hex}.tmp")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
