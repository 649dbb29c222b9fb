"""Generate, install and smoke-test each stack, have it compile GPU code, and record the results.

The record is saved after every stack, and stacks already in it are skipped, so a stopped run
carries on where it was. Usage: python -m scripts.verify_matrix --help
"""

from __future__ import annotations

import argparse
import fnmatch
import json
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from filelock import FileLock

from envgen.base import process
from envgen.base.data import matrix_path
from envgen.base.shapes import conform
from envgen.base.textfile import read_text
from envgen.base.uv import UV
from envgen.catalog.evidence import COMPILES, FILE_NAME, Run, best_run
from envgen.catalog.load import load_catalog
from envgen.errors import EnvgenError, InputError, NoFitError, ToolError
from scripts.compiling import record as compiles
from scripts.trial import Case, install_again, today, try_compiling, verify

# What to print for a case, and whether it failed.
Outcome = tuple[str, bool]


def cases(
    patterns: Sequence[str], every_python: bool, runs: Sequence[Run], python: str | None = None
) -> Iterator[Case]:
    """Each listed stack with its own Keras, and a release's first GPU stack with each other Keras.

    A stack stays on the Pythons it was recorded with. A new one takes `python`, or its newest.
    """
    seen: set[tuple[object, ...]] = set()
    catalog = load_catalog()
    for stack in (stack for stack in catalog.by_id.values() if stack.listed):
        # An earlier patch is listed for the Pythons that the later ones have lost.
        line = catalog.on(stack.runs_on, stack.line)
        latest = next(s for s in line if s.minor == stack.minor and s.listed)
        lost = [p for p in stack.pythons if p not in latest.pythons]
        is_first = not stack.on_cpu and (stack.backend, stack.platform, stack.minor) not in seen
        seen.add((stack.backend, stack.platform, stack.minor))
        recorded = sorted({run.python for run in runs if run.stack == stack.id})
        usual = (
            recorded or (lost or [p for p in stack.pythons if p == python] or stack.pythons)[-1:]
        )
        # One who names that patch gets the newest Python that it was tested with.
        usual = list(dict.fromkeys([*usual, *stack.pythons[-1:] * bool(lost)]))
        if any(fnmatch.fnmatch(stack.id, pattern) for pattern in patterns):
            for keras in stack.keras if is_first else stack.keras[:1]:
                for each in stack.pythons if every_python else usual:
                    yield Case(stack, each, keras)


def read_runs(record: Path) -> tuple[Run, ...]:
    return conform(json.loads(read_text(record)), tuple[Run, ...], str(record))


def save(run: Run, record: Path) -> None:
    with FileLock(Path(tempfile.gettempdir(), "envgen-evidence.lock")):
        runs = {(r.stack, r.python, r.keras): r for r in (*read_runs(record), run)}
        rows = [{k: v for k, v in asdict(runs[key]).items() if v} for key in sorted(runs)]
        replacement = record.with_suffix(".new")
        replacement.write_text("[\n" + ",\n".join(map(json.dumps, rows)) + "\n]\n", "utf-8")
        replacement.replace(record)


def tested_set(runs: Sequence[Run], stack: str, python: str, keras: str) -> Run | None:
    """The run whose date is the cut-off for this stack, Python and Keras."""
    own = [run for run in runs if run.stack == stack]
    exact = [run for run in own if (run.python, run.keras) == (python, keras)]
    return best_run(exact or own, python, keras)


def gpu_run(path: Path, runs: Sequence[Run]) -> Run:
    """A run from the JSON of someone's smoke test, if it really trained on a GPU."""
    hint = "give the output of `python smoke_test.py --json` from a machine with a real GPU"
    try:
        report = json.loads(read_text(path))
        passed = {stage["name"] for stage in report["stages"] if stage["status"] == "passed"}
        stack = load_catalog().stack(report["stack"])
        python, keras = report["python"], report["keras"]
        cards = ", ".join(gpu["name"] for gpu in report["gpus"])
        real = report["ok"] is True and report["trained_on"] == "gpu" and not report["standin"]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not a smoke test's report", hint=hint) from error
    if stack is None or not real or not {"versions", "matmul", "train", "save"} <= passed:
        raise InputError(f"{path} does not show a known stack passing on a GPU", hint=hint)
    tested = tested_set(runs, stack.id, python, keras)
    if tested is None:
        raise InputError(
            f"{stack.id} has no record, so the day that it was solved as of is unknown",
            hint=f"run `make verify-matrix ARGS={stack.id}` first",
        )
    # A run's date is the cut-off for solves. A later one would let in packages that nobody ran.
    note = f"{cards}; imported on {today()}"
    return Run(stack.id, python, keras, "run-on-gpu", tested.date, note=note)


def compile_case(case: Case, folder: Path, record: Path) -> Outcome:
    rows = try_compiling(case, folder)
    compiles.save_rows(rows, record)
    groups: dict[str, list[str]] = {}
    for row in rows:
        label = f"{row.result} ({row.note})" if row.note else row.result
        groups.setdefault(label, []).append(row.capability)
    text = "".join(f"\n  {' '.join(levels)}: {label}" for label, levels in groups.items())
    return text, any(row.result == "fails" for row in rows)


def run_all(todo: Sequence[Case], work: Callable[[Case, Path], Outcome], *, install: bool) -> int:
    """Returns how many failed. Downloads are kept only while the next stack shares their CUDA."""
    order = list(dict.fromkeys(case.toolkit for case in todo))
    todo = sorted(todo, key=lambda case: order.index(case.toolkit))
    failures = 0
    with tempfile.TemporaryDirectory(prefix="envgen-verify-") as name:
        caches = Path(name, "caches")
        if install:
            os.environ.update(UV_CACHE_DIR=str(caches / "uv"), ENVGEN_CACHE_DIR=str(caches))
        os.environ.setdefault("UV_HTTP_TIMEOUT", "180")
        for number, case in enumerate(todo):
            if number and case.toolkit != todo[number - 1].toolkit:
                shutil.rmtree(caches, ignore_errors=True)
            elif install and number and case.stack.version != todo[number - 1].stack.version:
                names = ["tensorflow", "tensorflow-gpu", "tensorflow-cpu"]
                process.run([UV, "cache", "clean", *names])
            started = time.monotonic()
            try:
                with tempfile.TemporaryDirectory(dir=name) as folder:
                    outcome, failed = work(case, Path(folder))
            except (ToolError, NoFitError) as error:
                # A network or disk fault says nothing about the stack.
                outcome, failed = f"not recorded: {error}", True
            failures += failed
            seconds = time.monotonic() - started
            print(f"[{number + 1}/{len(todo)}] {case} ({seconds:.0f} s): {outcome}", flush=True)
    return failures


def verify_all(options: argparse.Namespace, runs: Sequence[Run]) -> int:
    install = not options.solve_only
    done = {(run.stack, run.python, run.keras): run for run in runs}
    compiled: set[str] = set()

    def is_due(case: Case) -> bool:
        run = done.get((case.stack.id, case.python, case.keras.module))
        if run is None or run.failure:
            return True
        installs = install and case.can_install(options.wine)
        only_solved = run.level == "solved" and not run.note
        # Only another report from a real GPU may replace one, and no solve replaces an install.
        repeatable = run.level != "run-on-gpu" and (installs or only_solved or not run.rank)
        return (installs and only_solved) or (options.again and repeatable)

    def work(case: Case, folder: Path) -> Outcome:
        run = verify(case, folder, install=install, wine=options.wine)
        save(run, options.record)
        text, failed = "", False
        # A stack compiles once, with its own Keras.
        is_first = case.keras == case.stack.keras[0] and case.stack.id not in compiled
        is_ready = run.level == (
            "trains-on-cpu" if case.stack.backend == "jax" else "gpu-registered"
        )
        if is_ready and is_first and compiles.claimed(case.stack):
            compiled.add(case.stack.id)
            text, failed = compile_case(case, folder, options.compiles)
        return f"{run.level} {run.failure or run.note}{text}", failed or bool(run.failure)

    todo = list(filter(is_due, cases(options.patterns, options.every_python, runs, options.python)))
    return run_all(todo, work, install=install)


def compile_all(options: argparse.Namespace, runs: Sequence[Run]) -> int:
    """The compile check alone, on the sets that were verified. Their runs stay as they are."""
    rows = {(row.stack, row.capability): row for row in compiles.read_rows(options.compiles)}
    sound = {(run.stack, run.python, run.keras): run for run in runs if not run.failure}

    def is_due(case: Case) -> bool:
        stack = case.stack
        seen = [rows.get((stack.id, level)) for level in compiles.claimed(stack)]
        return any(
            options.again or row is None or (row.result == "not-tried" and stack.has_ptxas)
            for row in seen
        )

    def work(case: Case, folder: Path) -> Outcome:
        if case.stack.has_ptxas:
            install_again(case, folder, sound[case.stack.id, case.python, case.keras.module].date)
        return compile_case(case, folder, options.compiles)

    todo = {
        case.stack.id: case
        for case in cases(options.patterns, False, runs)
        if (case.stack.id, case.python, case.keras.module) in sound
        and case.keras == case.stack.keras[0]
        and case.can_install(options.wine)
        and is_due(case)
    }
    return run_all([*todo.values()], work, install=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="stack ids, such as 2.22*")
    parser.add_argument("--again", action="store_true", help="repeat stacks already recorded")
    only = parser.add_mutually_exclusive_group()
    only.add_argument("--solve-only", action="store_true", help="install nothing")
    only.add_argument("--compile-only", action="store_true", help="of stacks already recorded")
    parser.add_argument("--every-python", action="store_true", help="not only the newest")
    parser.add_argument("--python", help="for stacks with no record, in place of their newest")
    parser.add_argument("--wine", action="store_true", help="run Windows stacks under Wine")
    parser.add_argument("--gpu-report", type=Path, help="take in a real GPU's smoke test JSON")
    parser.add_argument("--record", type=Path, default=matrix_path(FILE_NAME))
    parser.add_argument("--compiles", type=Path, help=f"{COMPILES} beside the record")
    options = parser.parse_args()
    options.compiles = options.compiles or options.record.with_name(COMPILES)
    runs = read_runs(options.record)
    if options.gpu_report:
        save(gpu_run(options.gpu_report, runs), options.record)
        return 0
    return min((compile_all if options.compile_only else verify_all)(options, runs), 1)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except EnvgenError as error:
        sys.exit(f"error: {error}")
