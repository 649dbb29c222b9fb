"""Use each package of matrices/companions.toml beside TensorFlow, and record what happened.

Each is locked with TensorFlow left free, and with each version given. One venv for each Python is
changed from lock to lock, and the bundle's own smoke test runs in it up to its packages stage.
Linux only, on the CPU. Usage: python -m scripts.verify_companions [PACKAGE...] [--tensorflow 2.15]
"""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from envgen import NoFitError, Target, make
from envgen.base import process
from envgen.base.data import matrix_path
from envgen.base.network import read_network
from envgen.base.uv import UV
from envgen.base.versions import minor, numbers
from envgen.bundle.record import LockedTarget, read_record
from envgen.catalog.companions import PAIRINGS, Pairing, companions, pairings
from envgen.catalog.load import load_catalog
from envgen.environment.build import build_venv
from envgen.environment.smoke import run_smoke_test
from envgen.report import QUIET
from scripts.trial import today

# The last for Windows, the last with Keras 2 built in, and the newest.
_USUAL = ("2.10", "2.15", "newest")


def locked(package: str, tensorflow: str | None, bundle: Path) -> LockedTarget:
    make(Target(gpu=["T4"], os="linux", tensorflow=tensorflow, add=[package]), bundle)
    record = read_record(bundle)
    assert record
    return record.targets[0]


def used(package: str, target: LockedTarget, bundle: Path, prefix: Path) -> Pairing:
    network = read_network()
    if prefix.exists():
        command = [UV, "pip", "sync", "--no-config", f"--python={prefix}", "requirements.txt"]
        synced = process.run(command, cwd=bundle, env=network.uv_variables())
        failure = "" if synced.ok else f"it does not install: {synced.tail()[-1]}"
    else:
        build_venv(target, bundle, prefix, network, QUIET)
        failure = ""
    if not failure:
        stages = run_smoke_test(bundle, prefix, "--allow-cpu", "--until", "packages")["stages"]
        last = next((s for s in stages if s["status"] == "failed"), None)
        failure = (last.get("cause") or last["detail"])[:300] if last else ""
        assert last or any(s["name"] == "packages" and s["status"] == "passed" for s in stages)
    version, summary = target.lock.pip_versions[package], target.summary
    return Pairing(package, version, minor(summary.version), summary.python, today(), failure)


def write_pairings(found: Sequence[Pairing]) -> None:
    """One row for each package and TensorFlow."""
    rows = {(row.package, row.tensorflow): row for row in (*pairings(), *found)}
    lines = (
        json.dumps({key: value for key, value in asdict(rows[pair]).items() if value})
        for pair in sorted(rows)
    )
    matrix_path(PAIRINGS).write_text("[\n" + ",\n".join(lines) + "\n]\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", nargs="*", default=["tensorboard", *companions()])
    parser.add_argument("--tensorflow", action="append", help="a version, newest, or free")
    options = parser.parse_args()
    newest = max(load_catalog().minors, key=numbers)
    found: list[Pairing] = []
    with tempfile.TemporaryDirectory(prefix="envgen-companions-") as name:
        tried = set()
        for wish in options.tensorflow or (*_USUAL, "free"):
            tensorflow = {"free": None, "newest": newest}.get(wish, wish)
            for package in options.packages:
                bundle, title = Path(name, f"{package}-{wish}"), f"{package}, TensorFlow {wish}"
                try:
                    target = locked(package, tensorflow, bundle)
                except NoFitError as error:
                    print(f"{title}: refused: {error.message}", flush=True)
                    continue
                pins = (package, *target.lock.pip_versions.items())
                if pins in tried:
                    print(f"{title}: the same set as with {target.summary.version}", flush=True)
                    continue
                tried.add(pins)
                row = used(package, target, bundle, Path(name, target.summary.python))
                found.append(row)
                write_pairings(found)
                outcome = row.failure or "works"
                print(f"{title}: {row.version} on {row.tensorflow}: {outcome}", flush=True)
    sys.exit(any(row.failure for row in found))


if __name__ == "__main__":
    main()
