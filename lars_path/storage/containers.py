"""A document as a JSON text, or as a NumPy archive that holds that text beside its arrays."""

import io
import json
import zipfile
import zlib
from functools import partial
from math import isfinite, prod
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from lars_path.inputs.arrays import show
from lars_path.storage.fields import Document, Fields, UnreadableError, require_size

FOREIGN = "is not a model or path that lp.save wrote"
_HEADER = "header.json"
_DTYPES = ("<f8", "<i8", "|i1", "|b1")
# What zipfile raises for a member that is missing, cut short, encrypted or corrupt.
_DAMAGED = (KeyError, EOFError, OSError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error)


def write_json(document: Document, stream: IO[bytes]) -> None:
    """Write a document as text."""
    stream.write(_encoded(_plain(_nested(document), None, "")))


def write_archive(document: Document, stream: IO[bytes]) -> None:
    """Write each array as a member that is named after its field, and the rest as the header."""
    arrays: dict[str, np.ndarray] = {}
    header = _encoded(_plain(_nested(document), arrays, ""))
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), header)
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                npy.write_array(member, array, (1, 0), allow_pickle=False)


def read_document(stream: IO[bytes], max_bytes: float) -> Fields:
    """Open either kind of file. An archive's arrays are read when they are asked for."""
    require_size(stream.seek(0, io.SEEK_END), max_bytes)
    stream.seek(0)
    if stream.read(2) != b"PK":
        stream.seek(0)
        return Fields(_parsed(stream.read()), max_bytes)
    try:
        archive = zipfile.ZipFile(stream)
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise UnreadableError(
            f"is damaged or cut short: it is not a whole archive ({error})."
        ) from None
    if _HEADER not in archive.namelist():
        raise UnreadableError(f"{FOREIGN}: it is an archive without {_HEADER}.")
    require_size(sum(member.file_size for member in archive.infolist()), max_bytes)
    return Fields(_parsed(_read_member(archive, _HEADER)), max_bytes, partial(_read_array, archive))


def _nested(document: Document) -> Document:
    """Turn keys such as "knots.lambdas" into objects within objects."""
    tree: Document = {}
    for key, value in document.items():
        parent, _, name = key.rpartition(".")
        (tree.setdefault(parent, {}) if parent else tree)[name] = value
    return tree


def _plain(value: Any, arrays: dict[str, np.ndarray] | None, name: str) -> Any:
    """Put a value in JSON's own types, moving any arrays to `arrays` if that is given."""
    if isinstance(value, dict):
        return {key: _plain(item, arrays, f"{name}{key}.") for key, item in value.items()}
    if isinstance(value, np.ndarray) and value.ndim and arrays is not None:
        wide = {"f": "<f8", "i": "<i8"}.get(value.dtype.kind) if value.itemsize > 1 else None
        arrays[name[:-1]] = np.asarray(value, wide)
        return {"array": name[:-1]}
    if isinstance(value, np.ndarray | np.generic):
        is_finite, value = np.isfinite(value).all(), np.asarray(value).tolist()
        if is_finite:
            return value
    if isinstance(value, list | tuple):
        return [_plain(item, None, name) for item in value]
    return json.dumps(value) if isinstance(value, float) and not isfinite(value) else value


def _encoded(document: Document) -> bytes:
    # The escape of a lone surrogate, which UTF-8 cannot hold, is also JSON's.
    return f"{_laid_out(document, '')}\n".encode(errors="backslashreplace")


def _laid_out(value: Any, indent: str) -> str:
    """A line for each field of an object and each object of a list, and one for anything else."""
    inner, compact = indent + "  ", partial(json.dumps, ensure_ascii=False, allow_nan=False)
    if isinstance(value, dict) and len(value) > 1:
        lines = [f"{inner}{compact(key)}: {_laid_out(item, inner)}" for key, item in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return "[\n" + ",\n".join(inner + compact(item) for item in value) + f"\n{indent}]"
    return compact(value)


def _parsed(text: bytes) -> Document:
    try:
        document = json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        cause = "is damaged or cut short" if b"lars_path" in text[:200] else FOREIGN
        raise UnreadableError(f"{cause}: it is not valid JSON ({error}).") from None
    if not isinstance(document, dict):
        raise UnreadableError(f"{FOREIGN}: its JSON is not an object.")
    return document


def _without_repeats(pairs: list[tuple[str, Any]]) -> Document:
    document: Document = {}
    for key, value in pairs:
        if key in document:
            raise ValueError(f"the field {show(key)} is given twice")
        document[key] = value
    return document


def _read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    """Inflate no more than the size that the archive declared, and test the checksum."""
    try:
        member = archive.getinfo(name)
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise zipfile.BadZipFile("it is neither stored nor deflated")
        with archive.open(member) as stream:
            return stream.read(member.file_size + 1)
    except _DAMAGED as error:
        raise UnreadableError(f"is damaged: cannot read its member {name!r} ({error}).") from None


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    """NumPy's own reader would first allocate whatever shape the member claims."""
    stream = io.BytesIO(content := _read_member(archive, f"{name}.npy"))
    try:
        npy.read_magic(stream)
        shape, is_fortran, dtype = npy.read_array_header_1_0(stream)
        if dtype.str not in _DTYPES:
            raise ValueError(f"its type is {dtype}")
        if prod(shape) * dtype.itemsize != len(content) - stream.tell():
            raise ValueError(f"its size does not match its shape, {shape}")
        values = np.frombuffer(content, dtype, offset=stream.tell()).copy()
        return values.reshape(shape, order="F" if is_fortran else "C")
    except (ValueError, SyntaxError, TokenError) as error:
        raise UnreadableError(
            f"is damaged: {name!r} is not an array of numbers ({error})."
        ) from None
