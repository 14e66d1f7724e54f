"""The three large demonstrations: sparse, streamed, and on disk.

    python benchmarks/scale.py [sparse] [stream] [disk] [--scale 0.1] [--json FILE]

Each runs in a process of its own, at a tenth of its size and then in full, which shows how time
and memory grow at ten times the size. adelie runs in the interpreter LARS_PATH_PEER_PYTHON (by
default this one), and glmnet in the Rscript on PATH. The data takes 1 GB of temporary disk.
"""

import argparse
import json
import os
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

SPARSE_ROWS, SPARSE_COLUMNS, DENSITY, SPARSE_KNOTS = 10_000, 1_000_000, 0.0005, 1000
STREAM_ROWS, STREAM_COLUMNS, CHUNK = 20_000_000, 200, 50_000
DISK_ROWS, DISK_COLUMNS, DISK_KNOTS = 2000, 500_000, 500
GRID = 100  # Values of lambda for the grid solvers.
MEMORY_TARGETS = {"sparse": 2.0, "stream": 1.0, "disk": 1.5}  # GB
STREAM_TARGET = 1.5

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
    """Chunks whose columns have offsets of a million deviations."""
    rng, n = np.random.default_rng(0), round(STREAM_ROWS * scale)
    coef = rng.normal(size=STREAM_COLUMNS)
    for start in range(0, n, CHUNK):
        X = rng.standard_normal((min(CHUNK, n - start), STREAM_COLUMNS))
        y = X @ coef + 8 * rng.standard_normal(len(X))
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


def timed_path(X, y, design, n_knots):
    import lars_path as lp

    lp.lasso(X[:, :3000], y, max_steps=120)  # Compile.
    with counting_reads(design, X.shape[1]) as shares:
        start = perf_counter()
        path = lp.lasso(X, y, max_steps=n_knots, progress=False)
        seconds = perf_counter() - start
    result = {"shape": X.shape, "seconds": seconds, "knots": len(path.lambdas) - 1}
    return path, result | {"passes": sum(shares), "whole passes": shares.count(1.0)}


def run_sparse(folder, scale):
    from lars_path.data.sparse import SparseDesign

    X, y = load_sparse(folder)
    path, result = timed_path(X, y, SparseDesign, SPARSE_KNOTS)
    np.geomspace(*path.lambdas[[0, -1]], GRID).tofile(folder / "lambdas")
    return result | {"GB": peak_resident(), "r2": path.r2[-1], "violation": path.check(X, y)}


def run_disk(folder, scale):
    """Resident memory would count the file's cached pages, so allocations are traced instead."""
    from lars_path.data.mapped import MappedDesign

    X, y = np.load(folder / "X.npy", mmap_mode="r"), np.fromfile(folder / "y")
    tracemalloc.start()
    path, result = timed_path(X, y, MappedDesign, DISK_KNOTS)
    allocated = tracemalloc.get_traced_memory()[1] / 1e9
    tracemalloc.stop()
    return result | {"GB": allocated, "violation": path.check(X, y)}


def run_stream(folder, scale):
    import lars_path as lp

    lp.lasso(lp.Moments(*next(stream(0.0001))))  # Compile.
    start, moments = perf_counter(), lp.Moments()
    for X, y in stream(scale):
        moments.update(X, y)
    path = lp.lasso(moments)
    return {
        "shape": (moments.n_rows, STREAM_COLUMNS), "seconds": perf_counter() - start,
        "knots": len(path.lambdas) - 1, "passes": 1, "whole passes": 1, "GB": peak_resident(),
        "violation": path.check(moments, None),
    }  # fmt: skip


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


JOBS = [make_sparse, make_disk, run_sparse, run_disk, run_stream, run_bare_products, run_adelie]


# The driver


def execute(program, *arguments):
    if not shutil.which(program):
        return {"missing": True}
    command = [program, *map(str, arguments)]
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return json.loads(output.splitlines()[-1])


def demonstrate(name, scale):
    with tempfile.TemporaryDirectory() as folder:

        def job(name, python=sys.executable):
            return execute(python, __file__, "--job", name, "--folder", folder, "--scale", scale)

        if name != "stream":
            job(f"make_{name}")
        result, beside = job(f"run_{name}"), {}
        if name == "stream":
            beside["chunks and bare products"] = job("run_bare_products")
        if name == "sparse":
            script = Path(folder, "peer.R")
            script.write_text(GLMNET)
            beside["glmnet"] = execute("Rscript", script, folder)
            peer_python = os.environ.get("LARS_PATH_PEER_PYTHON", sys.executable)
            beside["adelie"] = job("run_adelie", peer_python)
    return result | {"beside": beside}


def verdict(value, target):
    return f"target {target}: {'met' if value <= target else 'MISSED'}"


def report(name, result):
    (n, p), seconds = result["shape"], result["seconds"]
    print(
        f"{name}: {n:,} x {p:,}, {result['knots']:,} knots in {seconds:.2f} s, "
        f"{result['GB']:.2f} GB ({verdict(result['GB'], MEMORY_TARGETS[name])})\n"
        f"  X read {result['passes']:.1f} times over, {result['whole passes']} of them in whole "
        f"passes; optimality violated by {result['violation']:.1e}"
    )
    for label, other in result["beside"].items():
        if other.get("missing"):
            print(f"  {label}: missing")
            continue
        ratio = seconds / other["seconds"]
        if name == "stream":
            note = verdict(ratio, STREAM_TARGET)
        else:
            note = f"{other['points']} points, last R2 {other['r2']:.5f}, ours {result['r2']:.5f}"
        print(f"  {label}: {other['seconds']:.2f} s; ours takes {ratio:.2f} times that ({note})")
    sys.stdout.flush()


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", help="sparse, stream or disk; by default all three")
    parser.add_argument("--scale", type=float, default=1.0, help="a multiple of the full size")
    parser.add_argument("--json", type=Path, help="where to save the results")
    parser.add_argument("--job", help=argparse.SUPPRESS)
    parser.add_argument("--folder", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.job:
        job = next(job for job in JOBS if job.__name__ == options.job)
        return print(json.dumps(job(options.folder, options.scale)))
    if unknown := set(options.names) - set(MEMORY_TARGETS):
        parser.error(f"unknown demonstrations: {sorted(unknown)}")

    results = {}
    for name in options.names or MEMORY_TARGETS:
        results[name] = []
        for scale in (options.scale / 10, options.scale):
            results[name].append(demonstrate(name, scale))
            report(name, results[name][-1])
        small, large = results[name]
        time, memory = (large[key] / small[key] for key in ("seconds", "GB"))
        print(f"  ten times the size takes {time:.1f} times the time, {memory:.1f} the memory\n")
    if options.json:
        options.json.write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
