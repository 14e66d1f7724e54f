"""Time lars_path beside its peers, and print Markdown tables of ratios.

    python benchmarks/run.py                     every row
    python benchmarks/run.py lasso cv            the rows whose names start so
    python benchmarks/run.py --quick             fewer repeats, and no peer known to be slow
    python benchmarks/run.py --against FOLDER    another checkout too, for the rows that must hold

Each side runs in its own process, on the same data, on Linux. R is found as Rscript on the PATH.
adelie needs an older NumPy, so LARS_PATH_PEER_PYTHON may name another interpreter for it.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse

import kkt
import rows
from timing import print_header, print_row, show

HERE = Path(__file__).resolve().parent
PEER_PYTHON = os.environ.get("LARS_PATH_PEER_PYTHON", sys.executable)
HOLD = 1.15  # A row holds if its time is at most this many times the other checkout's.


class Effort(NamedTuple):
    budget: float  # Seconds of repeats.
    patience: float  # Seconds in which to try a peer's variants.
    closeness: float  # A race within this factor of its target is run three times.
    runs_slow_peers: bool


THOROUGH, QUICK = Effort(2, 60, 1.6, True), Effort(0.4, 2.5, 1.1, False)


class Runner:
    """Runs rows. `against` is the folder of another checkout."""

    def __init__(self, effort, against=None, with_peers=True, timeout=180):
        self.effort, self.against = effort, against
        self.with_peers, self.timeout = with_peers, timeout

    def print_tables(self, chosen):
        tables = defaultdict(list)
        for row in chosen:
            start = time.perf_counter()
            with tempfile.TemporaryDirectory() as folder:
                for table, cells in self.run_row(row, Path(folder)):
                    tables[table].append(cells)
                    # So that a run that is cut short still leaves its results.
                    print(f"{time.perf_counter() - start:.0f} s:", *cells, file=sys.stderr)
        for title, lines in tables.items():
            print(f"\n## {title}\n")
            print_header("Work", "lars_path", "Peers", "Ratio", "Target", "")
            for cells in lines:
                print_row(*cells)

    def run_row(self, row, folder):
        """Yield the table and the cells of each of the row's races."""
        data = row.data()
        save(data, folder)

        def run(name, checkout=HERE.parent, **more):
            result = self.measure(name, folder, row.settings | more, checkout)
            return result | judge_solution(folder, data, row.settings)

        ours, slowdown = run(row.ours), None
        if "seconds" not in ours:
            yield row.races[0].table, [row.name, ours["note"], "", "", "", "**failed**"]
            return
        if self.against and row.races[0].table in (rows.EXACT, rows.OTHER):
            before = run(row.ours, self.against)
            if seconds_of(ours) > HOLD * seconds_of(before):  # Noise, or a loss?
                ours, before = medians(
                    (ours, before), lambda: (run(row.ours), run(row.ours, self.against))
                )
            slowdown = seconds_of(ours) / seconds_of(before) or None
        for race in row.races:
            mine, peers = self.race(row, race, ours, run)
            yield race.table, cells_of(row.name, mine, peers, race.target, slowdown)

    def race(self, row, race, ours, run):
        """Time the peers. In a close race, ours and the fastest each keep the median of three."""
        if isinstance(race.peers, dict):
            return ours, {label: {"seconds": seconds} for label, seconds in race.peers.items()}
        if not self.with_peers:
            return ours, {}

        def run_peer(name):
            return run(name, knots=int(ours["note"].split()[0])) if name == "r_lars" else run(name)

        names = [*race.peers, *(race.slow if self.effort.runs_slow_peers else ())]
        results = {name: run_peer(name) for name in names}
        rival = min(names, key=lambda name: seconds_of(results[name]))
        margin = seconds_of(results[rival]) / ours["seconds"] / (race.target or np.nan)
        if 1 / self.effort.closeness < margin < self.effort.closeness:
            ours, results[rival] = medians(
                (ours, results[rival]), lambda: (run(row.ours), run_peer(rival))
            )
        return ours, {label_of(name): result for name, result in results.items()}

    def measure(self, name, folder, settings, checkout):
        """Run one contestant. One that is absent, fails or runs out of time has only a note."""
        python = PEER_PYTHON if name.startswith("adelie") else sys.executable
        command = [python, HERE / "contestants.py"]
        if name.startswith("r_"):
            command = ["Rscript", HERE / "contestants.R"]
        command += [name, folder, json.dumps(settings), *map(str, self.effort[:2])]
        environment = os.environ | {"PYTHONPATH": str(checkout)}
        try:
            done = subprocess.run(
                command, env=environment, capture_output=True, text=True, timeout=self.timeout
            )
        except subprocess.TimeoutExpired:
            return {"note": f"unfinished after {self.timeout:g} s"}
        except FileNotFoundError:
            return {"note": f"missing: {command[0]}"}
        if done.returncode:
            lines = [line for line in done.stderr.splitlines() if "Error" in line]
            return {"note": f"missing: {lines[-1][:90] if lines else done.returncode}"}
        return json.loads(done.stdout.splitlines()[-1])


def save(data, folder):
    """Write the data for NumPy, and for R as doubles in column order."""
    for name, values in data.items():
        if sparse.issparse(values):
            values = sparse.csc_matrix(values)
            sparse.save_npz(folder / name, values, compressed=False)
            for part in "data", "indices", "indptr":
                getattr(values, part).astype(float).tofile(folder / f"{part}.bin")
        else:
            np.save(folder / name, values)
            (folder / f"{name}.bin").write_bytes(values.astype(float, copy=False).tobytes("F"))


def judge_solution(folder, data, settings):
    """A note on the solution that a contestant has left in the folder, if it has."""
    files = [folder / f"{name}.out" for name in ("lambdas", "intercepts", "coefs")]
    if not files[-1].exists():
        return {}
    problem = settings["family"], settings["ratio"], settings.get("group", 1)
    note = kkt.judge(data["X"], data["y"], *problem, *map(np.fromfile, files))
    files[-1].unlink()
    return {"note": note}


def medians(first, run_both):
    """Run a pair of sides twice more, and keep each one's median run."""
    sides = zip(first, run_both(), run_both(), strict=True)
    return [sorted(side, key=seconds_of)[1] for side in sides]


def seconds_of(result):
    return result.get("seconds", np.inf)


def label_of(name):
    return next(label for start, label in rows.LABELS.items() if name.startswith(start))


def describe(result):
    parts = [show(result["seconds"])] if "seconds" in result else []
    parts += [f"{result['megabytes']:.0f} MB"] if "megabytes" in result else []
    return ", ".join([*parts, result["note"]] if result.get("note") else parts)


def cells_of(name, ours, peers, target, slowdown=None):
    ratio = min(map(seconds_of, peers.values()), default=np.inf) / ours["seconds"]
    verdicts = []
    if target:
        verdicts += ["no peer" if ratio == np.inf else "met" if ratio >= target else "**missed**"]
    if slowdown:
        verdicts += [f"{'held' if slowdown <= HOLD else '**lost**'} ({slowdown:.2f} of the time)"]
    listed = "<br>".join(f"{label}: {describe(result)}" for label, result in peers.items())
    ratios = f"{ratio:.2f}x" if ratio < np.inf else "", f"{target:g}x" if target else "hold"
    return [name, describe(ours), listed, *ratios, ", ".join(verdicts)]


def time_program(code, **environment):
    command = [sys.executable, "-c", f"{rows.SMALL_PROBLEM}; {code}"]
    environment = os.environ | {"PYTHONPATH": str(HERE.parent)} | environment
    start = time.perf_counter()
    done = subprocess.run(command, env=environment, capture_output=True, cwd=HERE)
    return np.nan if done.returncode else time.perf_counter() - start


def print_first_calls(rounds):
    """Time whole programs, with an empty cache of kernels and then with a full one."""
    print("\n## First calls\n")
    print_header("Program", "Empty cache", "Full cache", "Compiling", "Target", "")
    for name, call in rows.FIRST_CALLS.items():
        times = []
        for _ in range(rounds):
            with tempfile.TemporaryDirectory() as cache:
                code = f"import lars_path as lp; {call}"
                times.append([time_program(code, NUMBA_CACHE_DIR=cache) for _ in range(2)])
        cold, warm = np.median(times, axis=0)
        verdict = "met" if cold - warm <= rows.MOST_COMPILING else "**missed**"
        print_row(name, *map(show, (cold, warm, cold - warm)), show(rows.MOST_COMPILING), verdict)
    for name, code in rows.PEERS_FIRST_CALLS.items():
        seconds = np.median([time_program(code) for _ in range(rounds)])
        cell = "missing" if np.isnan(seconds) else show(seconds)
        print_row(f"{name}'s lasso", cell, cell, "", "", "")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("prefixes", nargs="*", default=[""], help="starts of row names, or 'first'")
    parser.add_argument("--quick", action="store_true", help="repeat less, and skip slow peers")
    parser.add_argument("--against", type=Path, help="another checkout, to time side by side")
    parser.add_argument("--no-peers", action="store_true", help="time only lars_path")
    parser.add_argument("--timeout", type=float, default=180, help="seconds allowed to each side")
    arguments = parser.parse_args()
    prefixes, effort = tuple(arguments.prefixes), QUICK if arguments.quick else THOROUGH
    against = arguments.against and arguments.against.resolve()
    if against and not (against / "lars_path").is_dir():
        parser.error(f"{against} is not a checkout of lars_path")
    runner = Runner(effort, against, not arguments.no_peers, arguments.timeout)
    runner.print_tables(row for row in rows.ROWS if row.name.startswith(prefixes))
    if "first".startswith(prefixes):
        print_first_calls(1 if arguments.quick else 3)


if __name__ == "__main__":
    main()
