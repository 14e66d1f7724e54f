"""The manual's code, the examples, the docstrings and the direction of imports."""

import ast
import doctest
import importlib
import inspect
import pkgutil
import re
import runpy
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import lars_path as lp
from lars_path.runtime.cache import dependencies

ROOT = Path(__file__).parents[1]
CODE_BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SOURCES = {
    ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): file
    for file in sorted((ROOT / "lars_path").rglob("*.py"))
}
LAYERS = [
    *("runtime", "linalg", "inputs", "designs", "losses", "problems", "penalties"),
    *("solvers", "plots", "paths", "models", "selection", "inference", "storage", "sklearn"),
]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if CODE_BLOCK.search(page.read_text())], ids=lambda p: p.name
)
def test_the_code_in_the_manual_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "manual"}
    for block in CODE_BLOCK.findall(page.read_text()):
        exec(compile(block, page.name, "exec"), namespace)


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("quickstart", "+bmi"),
        ("collinearity", "grouping effect"),
        ("constraint_regions", ""),
        ("structured", ""),
        ("families", "treated"),
    ],
)
def test_examples_run_and_save_a_picture(name, printed, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [name])
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
    assert printed in capsys.readouterr().out
    assert list(tmp_path.glob("*.png"))


@pytest.mark.parametrize("name", [name for name in SOURCES if ">>>" in SOURCES[name].read_text()])
def test_the_examples_in_docstrings(name):
    assert not doctest.testmod(importlib.import_module(name)).failed


@pytest.mark.parametrize("name", [n for n in lp.__all__ if inspect.isfunction(getattr(lp, n))])
def test_docstrings_name_every_parameter(name):
    function = getattr(lp, name)
    section = inspect.getdoc(function).split("Parameters\n---")[1].split("Returns\n---")[0]
    headings = [line.split(" : ")[0] for line in section.splitlines() if not line.startswith(" ")]
    assert set(re.findall(r"\w+", " ".join(headings))) == set(
        inspect.signature(function).parameters
    )


def test_the_reference_lists_every_public_name():
    listed = re.findall(r"^::: .*\.(\w+)$", (ROOT / "docs/api.md").read_text(), re.MULTILINE)
    assert {*lp.__all__, *importlib.import_module("lars_path.sklearn").__all__} <= set(listed)


def test_every_listed_method_has_a_signature():
    for name in re.findall(r"^::: (.*)$", (ROOT / "docs/api.md").read_text(), re.MULTILINE):
        for _, method in inspect.getmembers(pkgutil.resolve_name(name), inspect.isfunction):
            inspect.signature(method)  # Raises if it evaluates a type that was never imported.


def imports_of(name, nodes_of=ast.walk):
    """The package's modules that this one imports, by default inside functions too."""
    for node in nodes_of(ast.parse(SOURCES[name].read_text())):
        if isinstance(node, ast.ImportFrom):
            members = (f"{node.module}.{alias.name}" for alias in node.names)
            found = {member if member in SOURCES else node.module for member in members}
            yield from found & set(SOURCES)
        elif isinstance(node, ast.Import):
            yield from {alias.name for alias in node.names} & set(SOURCES)


def test_imports_run_one_way():
    graph = {name: set(imports_of(name)) for name in SOURCES}
    TopologicalSorter(graph).prepare()  # Raises on a cycle.
    rank = {name: LAYERS.index(name.split(".")[1]) for name in SOURCES if "." in name}
    upward = [(a, b) for a in rank for b in graph[a] if rank.get(b, len(LAYERS)) > rank[a]]
    assert not upward


def test_a_fit_imports_no_heavy_library():
    code = "import sys, lars_path as lp; lp.lasso([[1.0], [2.0]], [1.0, 3.0]); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"matplotlib", "pandas", "sklearn", "dask", "joblib"} & set(loaded.stdout.split())


def test_the_cache_of_a_kernel_watches_all_that_its_module_imports():
    for name in SOURCES:
        members = vars(importlib.import_module(name))
        for imported in imports_of(name, ast.iter_child_nodes):
            assert dependencies(imported) <= dependencies(name), (name, imported)
        homes = {value.__module__ for value in members.values() if hasattr(value, "py_func")}
        assert homes <= dependencies(name)
