"""Kernels are compiled again when what they hold changes, and only then."""

import os
import subprocess
import sys
from pathlib import Path

import numba.core.caching

from lars_path.runtime.compile import kernel

HEADER = "from lars_path.runtime.compile import kernel, step\n"
SOURCES = {
    "a/outer.py": f"{HEADER}from toy.b import inner\n@kernel\ndef f(): return inner.g()",
    "b/inner.py": f"{HEADER}from toy.c.value import (\n    N as M,\n)\n@step\ndef g(): return M",
    "b/unrelated.py": "",
    "c/value.py": "N = 1",
}
REPORT = "import toy.b.unrelated; from toy.a.outer import f; print(f(), len(f.stats.cache_hits))"


def test_an_edit_renews_the_kernels_that_it_reaches_and_no_others(tmp_path):
    def value_and_hits(edits):
        for name, text in edits.items():
            (tmp_path / "toy" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "toy" / name).write_text(text)
        environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
        command = [sys.executable, "-B", "-c", REPORT]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    assert value_and_hits(SOURCES) == ["1", "0"]
    assert value_and_hits({"b/unrelated.py": "N = 3"}) == ["1", "1"]
    assert value_and_hits({"c/value.py": "N = 2"}) == ["2", "0"]


def test_a_cache_that_cannot_be_read_or_written_fails_nothing(monkeypatch):
    attempts = []

    def fail(*arguments):
        attempts.append(arguments)
        raise OSError("No space left on device")

    monkeypatch.setattr(numba.core.caching.IndexDataCacheFile, "load", fail)
    monkeypatch.setattr(numba.core.caching.IndexDataCacheFile, "save", fail)
    assert kernel(lambda x: x + 1)(1) == 2
    assert len(attempts) == 2
