"""Measure each kind of large input, and print the figures of docs/benchmarks.md as Markdown.

    python benchmarks/scale.py [--write] [--scale 0.1] [NAME ...]

Each problem runs in a process of its own, at a tenth of its size and then in full, which shows how
time and memory grow. adelie runs in the interpreter LARS_PATH_PEER_PYTHON (by default this one),
and glmnet in the Rscript on PATH. The data takes 1 GB of temporary disk.
"""

import argparse
import json
import os
import re
import resource
import shutil
import subprocess
import sys
import tempfile
import tracemalloc
from contextlib import contextmanager
from pathlib import Path
from time import perf_counter
from unittest.mock import patch

import numpy as np
from scipy import sparse

import datasets

SPARSE_ROWS, SPARSE_COLUMNS, DENSITY, SPARSE_KNOTS = 10_000, 1_000_000, 0.0005, 1000
STREAM_ROWS, STREAM_COLUMNS, CHUNK = 20_000_000, 200, 50_000
DISK_ROWS, DISK_COLUMNS, DISK_KNOTS = 2000, 500_000, 500
DENSE_ROWS, DENSE_COLUMNS = 100_000, 500
DASK_ROWS = 2_000_000
SIGNALS = 500_000
GRID = 100  # Values of lambda for the grid solvers.
MEMORY_TARGETS = {"sparse": 2.0, "stream": 1.0, "disk": 1.5}  # GB
STREAM_TARGET = 1.5
PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
INPUTS = {
    "dense": "Array",
    "sparse": f"Sparse, {DENSITY:.2%} full",
    "stream": "`Moments`",
    "disk": "int8 memory map",
    "dask": "Dask array, on threads",
    "coding": "`sparse_code`",
}

GLMNET = """
if (!requireNamespace("glmnet", quietly = TRUE)) { cat('{"missing": true}'); quit() }
read <- function(name, what) { file <- file.path(commandArgs(TRUE)[1], name)
  readBin(file, what, file.size(file)) }
y <- read("y", "double"); starts <- read("starts", "integer"); n <- length(y)
X <- Matrix::sparseMatrix(i = read("rows", "integer"), p = starts, x = read("values", "double"),
  dims = c(n, length(starts) - 1), index1 = FALSE)
lambdas <- read("lambdas", "double")
seconds <- system.time(fit <- glmnet::glmnet(X, y, lambda = lambdas / sqrt(n)))[["elapsed"]]
cat(sprintf('{"seconds": %f, "points": %d, "r2": %.8f}', seconds, length(fit$lambda),
  tail(fit$dev.ratio, 1)))
"""


# The data


def response(rng, columns):
    """A signal from these columns, with a signal-to-noise ratio of 3."""
    signal = columns @ rng.normal(size=columns.shape[1])
    return signal + rng.normal(size=len(signal)) * signal.std() / np.sqrt(3)


def make_sparse(folder, scale):
    rng, shape = np.random.default_rng(0), (SPARSE_ROWS, round(SPARSE_COLUMNS * scale))
    X = sparse.random_array(shape, density=DENSITY, format="csc", rng=rng, data_sampler=rng.normal)
    response(rng, X[:, :500]).tofile(folder / "y")
    X.data.tofile(folder / "values")
    X.indices.astype(np.int32).tofile(folder / "rows")
    X.indptr.astype(np.int32).tofile(folder / "starts")


def load_sparse(folder):
    y, values = np.fromfile(folder / "y"), np.fromfile(folder / "values")
    rows, starts = (np.fromfile(folder / name, np.int32) for name in ("rows", "starts"))
    return sparse.csc_matrix((values, rows, starts), (len(y), len(starts) - 1)), y


def make_disk(folder, scale):
    """Genotypes, 0, 1 or 2, stored variant by variant."""
    rng, p = np.random.default_rng(0), round(DISK_COLUMNS * scale)
    X = np.lib.format.open_memmap(folder / "X.npy", "w+", np.int8, (DISK_ROWS, p), True)
    for start in range(0, p, 5000):
        block = X.T[start : start + 5000]
        frequencies = rng.integers(13, 128, (len(block), 1), np.uint8)
        block[:] = (rng.integers(0, 256, (2, *block.shape), np.uint8) < frequencies).sum(0, np.int8)
    X.flush()
    response(rng, X[:, rng.choice(p, 50, replace=False)]).tofile(folder / "y")


def stream(scale):
    """Chunks that are quick to make, whose columns have offsets of a million times their range."""
    rng, n = np.random.default_rng(0), round(STREAM_ROWS * scale)
    for start in range(0, n, CHUNK):
        X = rng.random((min(CHUNK, n - start), STREAM_COLUMNS))
        y = X[:, :20].sum(axis=1) + rng.standard_normal(len(X))
        X += 1e6
        yield X, y


# The runs, each of which gets a process


def peak_resident():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


@contextmanager
def counting_reads(design, n_columns):
    """Yield a list of the share of X's columns that each product or fetch reads."""
    shares = [1.0]  # The sums that standardising takes.

    def counted(method, n_before):
        def call(self, *arguments):
            index = arguments[n_before] if len(arguments) > n_before else None
            if self.n_columns == n_columns:  # Not the few columns that the path keeps.
                shares.append(1.0 if index is None else len(index) / n_columns)
            return method(self, *arguments)

        return call

    methods = {"correlate": counted(design.correlate, 1), "columns": counted(design.columns, 0)}
    with patch.multiple(design, **methods):
        yield shares


def timed(call):
    start = perf_counter()
    return call(), {"seconds": perf_counter() - start, "GB": peak_resident()}


def describe(path, n, *data):
    """Check the path, and say what it is."""
    violation = path.check(*data)
    if not violation < 1e-10:
        raise AssertionError(f"the path violates its conditions by {violation}")
    size = f"{n:,} x {len(path.names):,}, {len(path.lambdas) - 1:,} knots"
    return {"size": size, "r2": path.r2[-1], "violation": violation}


def wide_path(X, y, design, n_knots):
    import lars_path as lp

    lp.lasso(X[:, :3000], y, max_steps=120)  # Compile.
    with counting_reads(design, X.shape[1]) as shares:
        path, result = timed(lambda: lp.lasso(X, y, max_steps=n_knots, progress=False))
    return path, result | {"passes": sum(shares)}


def run_dense(folder, scale):
    import lars_path as lp

    rng = np.random.default_rng(0)
    X = rng.standard_normal((round(DENSE_ROWS * scale), DENSE_COLUMNS))
    y = response(rng, X[:, :20])
    lp.lasso(X[:600], y[:600])  # Compile.
    path, result = timed(lambda: lp.lasso(X, y, progress=False))
    return result | describe(path, len(y), X, y)


def run_sparse(folder, scale):
    from lars_path.designs.sparse import SparseDesign

    X, y = load_sparse(folder)
    path, result = wide_path(X, y, SparseDesign, SPARSE_KNOTS)
    np.geomspace(*path.lambdas[[0, -1]], GRID).tofile(folder / "lambdas")
    return result | describe(path, len(y), X, y)


def run_disk(folder, scale):
    """Resident memory would count the file's cached pages, so allocations are traced instead."""
    from lars_path.designs.mapped import MappedDesign

    X, y = np.load(folder / "X.npy", mmap_mode="r"), np.fromfile(folder / "y")
    tracemalloc.start()
    path, result = wide_path(X, y, MappedDesign, DISK_KNOTS)
    result["GB"] = tracemalloc.get_traced_memory()[1] / 1e9
    tracemalloc.stop()
    return result | describe(path, len(y), X, y)


def run_stream(folder, scale):
    import lars_path as lp

    def fit():
        for X, y in stream(scale):
            moments.update(X, y)
        return lp.lasso(moments)

    lp.lasso(lp.Moments(*next(stream(0.0001))))  # Compile.
    moments = lp.Moments()
    path, result = timed(fit)
    return result | describe(path, moments.n_rows, moments)


def run_dask(folder, scale):
    import dask.array as da
    from threadpoolctl import threadpool_limits

    import lars_path as lp

    rng, n = da.random.default_rng(0), round(DASK_ROWS * scale)
    X = rng.standard_normal((n, STREAM_COLUMNS), chunks=(CHUNK, -1))
    y = X[:, :20].sum(axis=1) + rng.standard_normal(n, chunks=CHUNK)
    lp.lasso(X[:2000], y[:2000])  # Compile.
    with threadpool_limits(1, "blas"):
        path, result = timed(lambda: lp.lasso(X, y, progress=False))
        return result | describe(path, n, X, y)


def run_coding(folder, scale):
    import lars_path as lp

    X, Y = datasets.signals(64, 256, round(SIGNALS * scale)).values()
    lp.sparse_code(X, Y[:, :10].copy(), 0.15)  # Compile.
    codes, result = timed(lambda: lp.sparse_code(X, Y, 0.15, n_jobs=-1, progress=False))
    violation = np.abs(X.T @ (Y[:, -100:] - X @ codes[:, -100:])).max() / 0.15 - 1
    return result | {"size": f"64 x 256, {Y.shape[1]:,} responses", "violation": abs(violation)}


def run_bare_products(folder, scale):
    start, gram, xty = perf_counter(), 0.0, 0.0
    for X, y in stream(scale):
        gram, xty = gram + X.T @ X, xty + y @ X
    return {"seconds": perf_counter() - start}


def run_adelie(folder, scale):
    try:
        import adelie
    except ImportError:
        return {"missing": True}
    (X, y), lambdas = load_sparse(folder), np.fromfile(folder / "lambdas")
    results = []
    for n_threads in sorted({1, os.cpu_count()}):
        start = perf_counter()
        squares = np.ravel(X.power(2).sum(0)) - np.ravel(X.sum(0)) ** 2 / len(y)
        Z = sparse.csc_matrix(X @ sparse.diags(np.where(squares > 0, squares, np.inf) ** -0.5))
        fit = adelie.grpnet(
            adelie.matrix.sparse(Z, n_threads=n_threads), adelie.glm.gaussian(y),
            lmda_path=lambdas / len(y), early_exit=False, progress_bar=False, n_threads=n_threads,
        )  # fmt: skip
        seconds = perf_counter() - start
        results.append({"seconds": seconds, "points": len(fit.lmdas), "r2": float(fit.devs[-1])})
    return min(results, key=lambda result: result["seconds"])


# The driver


def execute(program, *arguments):
    if not shutil.which(program):
        return {"missing": True}
    command = [program, *map(str, arguments)]
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return json.loads(output.splitlines()[-1])


def demonstrate(name, scale, with_peers):
    with tempfile.TemporaryDirectory() as folder:

        def job(name, python=sys.executable):
            return execute(python, __file__, "--job", name, "--folder", folder, "--scale", scale)

        if name in ("sparse", "disk"):
            job(f"make_{name}")
        result, beside = job(f"run_{name}"), {}
        if name == "stream" and with_peers:
            beside["bare"] = job("run_bare_products")
        if name == "sparse" and with_peers:
            script = Path(folder, "peer.R")
            script.write_text(GLMNET)
            beside["glmnet"] = execute("Rscript", script, folder)
            peer_python = os.environ.get("LARS_PATH_PEER_PYTHON", sys.executable)
            beside["adelie"] = job("run_adelie", peer_python)
    return result | {"beside": beside}


def table(results):
    yield "| Input | Problem | Time | Memory | Passes | Growth in time, memory |"
    yield "|---" * 6 + "|"
    for name, (small, large) in results.items():
        passes = f"{large['passes']:.0f}" if "passes" in large else ""
        growth = ", ".join(f"{large[key] / small[key]:.1f}x" for key in ("seconds", "GB"))
        cost = f"{large['seconds']:.1f} s | {large['GB']:.2f} GB"
        yield f"| {INPUTS[name]} | {large['size']} | {cost} | {passes} | {growth} |"


def remarks(results):
    full = [large for _, large in results.values()]
    for ours in full:
        for name, peer in ours["beside"].items():
            if peer.get("missing"):
                yield f"- {name} was not installed."
            elif name == "bare":
                yield (
                    f"- `Moments` takes {ours['seconds'] / peer['seconds']:.2f} times as long as "
                    f"making the chunks and their bare Gram products ({peer['seconds']:.1f} s)."
                )
            else:
                yield (
                    f"- On the sparse problem {name} takes {peer['seconds']:.1f} s for "
                    f"{peer['points']} approximate points over the same range of lambda.\n  "
                    f"Its last R² is {peer['r2']:.5f}, where the exact one is {ours['r2']:.5f}."
                )
    worst = max(result["violation"] for result in full)
    yield f"- Measured on {os.cpu_count()} cores. Optimality is violated by at most {worst:.0e}."


def verdicts(results):
    for name, (_, large) in results.items():
        aims = [("GB", large["GB"], MEMORY_TARGETS[name])] if name in MEMORY_TARGETS else []
        if bare := large["beside"].get("bare"):
            aims.append(("times bare", large["seconds"] / bare["seconds"], STREAM_TARGET))
        for unit, value, target in aims:
            verdict = "met" if value <= target else "MISSED"
            yield f"{name}: {value:.2f} {unit}, target {target}: {verdict}"


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(INPUTS)}; by default all")
    parser.add_argument("--scale", type=float, default=1.0, help="a multiple of the full size")
    parser.add_argument("--write", action="store_true", help=f"put the figures in {PAGE.name}")
    parser.add_argument("--job", help=argparse.SUPPRESS)
    parser.add_argument("--folder", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.job:
        return print(json.dumps(globals()[options.job](options.folder, options.scale)))
    if unknown := set(options.names) - set(INPUTS):
        parser.error(f"unknown names: {sorted(unknown)}")

    results = {}
    for name in options.names or INPUTS:
        print(f"Measuring {name}", file=sys.stderr)
        small = demonstrate(name, options.scale / 10, with_peers=False)
        results[name] = small, demonstrate(name, options.scale, with_peers=True)
    figures = "\n".join([*table(results), "", *remarks(results)])
    print(figures, "", *verdicts(results), sep="\n")
    if options.write:
        old = "(?s)(?<=<!-- measured -->).*(?=<!-- end -->)"
        PAGE.write_text(re.sub(old, f"\n\n{figures}\n\n", PAGE.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    main()
