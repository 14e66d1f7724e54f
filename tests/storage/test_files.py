"""Saves that fail, and files that are not what they should be."""

import copy
import io
import json
import os
import pickle
import runpy
import zipfile
from pathlib import Path

import numpy as np
import pytest
from storage import catalogue
from storage.catalogue import answers

import lars_path as lp


@pytest.fixture
def model_file(tmp_path):
    lp.save(catalogue.model("lasso"), tmp_path / "model.json")
    return tmp_path / "model.json"


@pytest.fixture
def path_file(tmp_path):
    lp.save(catalogue.path("lasso"), tmp_path / "path.npz")
    return tmp_path / "path.npz"


def rewrite(file, changes, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(file) as archive:
        members = {name: archive.read(name) for name in archive.namelist()} | changes
    with zipfile.ZipFile(file, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


@pytest.mark.parametrize("failure", [OSError("No space left on device"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_old_file_and_nothing_else(model_file, monkeypatch, failure):
    def fail(descriptor):
        raise failure

    before = model_file.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        lp.save(catalogue.model("ols"), model_file)
    assert model_file.read_bytes() == before
    assert list(model_file.parent.iterdir()) == [model_file]


@pytest.mark.skipif(os.name != "posix", reason="links and modes are POSIX's")
def test_a_save_keeps_links_and_permissions(model_file):
    model_file.chmod(0o600)
    (link := model_file.with_name("link.json")).symlink_to(model_file)
    lp.save(catalogue.model("ols"), link)
    assert link.is_symlink()
    assert model_file.stat().st_mode & 0o777 == 0o600
    assert lp.load(model_file).aliased == ("twice",)


def test_mistaken_arguments(tmp_path, model_file):
    model = catalogue.model("lasso")
    with pytest.raises(TypeError, match=r"save cv\.best"):
        lp.save("model.json", model)
    with pytest.raises(ValueError, match=r"name with \.json"):
        lp.save(model, tmp_path / "model.npz")
    with pytest.raises(FileNotFoundError, match="no folder"):
        lp.save(model, tmp_path / "absent" / "model.json")
    with pytest.raises(OSError, match="is a folder"):
        lp.save(model, tmp_path)
    with pytest.raises(ValueError, match="holds its own family"):
        lp.load(model_file, family=catalogue.LogCosh())
    lp.save(catalogue.model("custom"), model_file)
    with pytest.raises(ValueError, match=r"family=LogCosh\(\)"):
        lp.load(model_file)
    with pytest.raises(ValueError, match="LogCosh, not poisson"):
        lp.load(model_file, family=lp.Tweedie(1))


@pytest.mark.parametrize(
    "content",
    [b"", b"a,b\n1,2\n", b"[1]", b'{"format": "other"}', b"[" * 100_000, pickle.dumps({"a": 1})],
    ids=["empty", "csv", "list", "other", "deep", "pickle"],
)
def test_foreign_files(content, model_file):
    model_file.write_bytes(content)
    with pytest.raises(ValueError, match=r"model\.json is not a model or path"):
        lp.load(model_file)


def test_a_foreign_archive(path_file):
    np.savez(path_file, a=np.ones(3))
    with pytest.raises(ValueError, match=r"archive without header\.json"):
        lp.load(path_file)


def test_a_newer_file(model_file):
    model_file.write_text('{"format": "lars_path", "version": 2}')
    with pytest.raises(ValueError, match=r"format version 2.*Upgrade"):
        lp.load(model_file)


def test_files_that_are_cut_short(model_file, path_file):
    for file in (model_file, path_file):
        whole = file.read_bytes()
        for size in range(40, len(whole) - 2, len(whole) // 20):
            file.write_bytes(whole[:size])
            with pytest.raises(ValueError, match="cut short"):
                lp.load(file)


def test_a_changed_byte_of_an_archive_is_noticed_or_harmless(path_file):
    whole, expected = path_file.read_bytes(), answers(catalogue.path("lasso"), "lasso")
    refused = 0
    for place in range(0, len(whole), 23):
        path_file.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            loaded = lp.load(path_file)
        except ValueError as error:
            refused += str(error).startswith(str(path_file))
            assert str(error).startswith(str(path_file))
        else:
            assert answers(loaded, "lasso") == expected
    assert refused > 100


def test_oversized_files(model_file, path_file):
    with pytest.raises(ValueError, match=r"too large.*max_bytes"):
        lp.load(model_file, max_bytes=100)
    document = json.loads(model_file.read_bytes())
    document["inputs"] |= {"count": 10**12, "labels": None}
    model_file.write_text(json.dumps(document))
    with pytest.raises(ValueError, match="too large"):
        lp.load(model_file)
    rewrite(path_file, {"knots.lambdas.npy": bytes(10**7)}, zipfile.ZIP_DEFLATED)
    assert path_file.stat().st_size < 10**5
    with pytest.raises(ValueError, match="too large"):
        lp.load(path_file, max_bytes=10**6)


def test_members_that_are_not_plain_numbers(path_file):
    boastful, pickled = io.BytesIO(), io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
    np.lib.format.write_array_header_1_0(boastful, header)
    np.save(pickled, np.array([{}]), allow_pickle=True)
    for member, cause in {boastful: "does not match its shape", pickled: "type is object"}.items():
        rewrite(path_file, {"knots.lambdas.npy": member.getvalue()})
        with pytest.raises(ValueError, match=cause):
            lp.load(path_file)


def mutations(document, trail=()):
    """The document with one value removed, or replaced by one of another kind."""
    node = document
    for key in trail:
        node = node[key]
    for key in list(node) if isinstance(node, dict) else range(min(len(node), 1)):
        for wrong in (..., None, "text", -1, [[1], 2]):
            changed = place = copy.deepcopy(document)
            for step in trail:
                place = place[step]
            if wrong is ...:
                del place[key]
            else:
                place[key] = wrong
            yield changed
        if isinstance(node[key], dict | list):
            yield from mutations(document, (*trail, key))


@pytest.mark.parametrize("name", ["ols", "cox", "multinomial", "signal_trend"])
def test_a_damaged_field_is_named(name, model_file):
    lp.save(catalogue.model(name), model_file)
    refused = 0
    for document in mutations(json.loads(model_file.read_bytes())):
        model_file.write_text(json.dumps(document))
        try:
            repr(lp.load(model_file).summary())
        except ValueError as error:
            assert str(error).startswith(str(model_file))
            refused += "is damaged: the field" in str(error)
    assert refused > 100


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_model_that_another_tool_wrote_out_again(encoding, model_file):
    document = json.loads(model_file.read_bytes()) | {"note": "approved"}
    text = json.dumps(document, sort_keys=True, indent="\t").replace("\n", "\r\n")
    model_file.write_bytes(text.encode(encoding))
    assert answers(lp.load(model_file), "lasso") == answers(catalogue.model("lasso"), "lasso")


def test_the_example_of_a_classifier(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    model = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "classifier.py"))["loaded"]
    assert set(model.inputs) == {"contract", "months", "bill", "calls"}
    assert "odds_ratio" in capsys.readouterr().out
    assert (tmp_path / "classifier.png").exists()
