"""Compare the tables with what an installed environment really has."""

from __future__ import annotations

import json
from pathlib import Path

from envgen.base import process
from envgen.catalog.names import Versions, library_of, objection
from envgen.catalog.nametables import ROOTS, name_table
from envgen.catalog.stacks import Keras
from envgen.pycode.facts import Use

# Runs in the environment, whose Python may be 3.5.
_LOOK_UP = """
import importlib, json, os, sys, warnings
warnings.simplefilter("ignore")
asked, output = json.load(sys.stdin), os.fdopen(os.dup(1), "w")
os.dup2(2, 1)

def exists(name):
    parts = name.split(".")
    value = importlib.import_module(parts[0])
    for count, part in enumerate(parts[1:], 2):
        try:
            value = getattr(value, part)
        except AttributeError:
            value = importlib.import_module(".".join(parts[:count]))

def attempt(action, name):
    try:
        return action(name) or True
    except Exception:
        return False

def version(name):
    return importlib.import_module(name).__version__

versions = {name: attempt(version, name) for name in asked["modules"]}
wanted = [name for name in asked["names"] if versions[name.split(".")[0]]]
json.dump([versions, {name: attempt(exists, name) for name in wanted}], output)
output.close()
"""


def compare(python: Path) -> tuple[int, list[str], list[str]]:
    """How many names were tried, those wrongly ruled out, and those wrongly let through."""
    names = [name for root in ROOTS for name in name_table(root)]
    asked = {"modules": [root for root in ROOTS if "." not in root], "names": names}
    result = process.run([python, "-c", _LOOK_UP], stdin=json.dumps(asked))
    if not result.ok:
        raise SystemExit("\n".join(result.tail(10)))
    modules, real = json.loads(result.stdout)
    found = {library_of(Use(module)) or "": v for module, v in modules.items() if v}
    package = next((name for name in ("tf-keras", "keras") if name in found), None)
    keras = Keras(found[package], package) if package else None
    versions = Versions(found.get("tensorflow"), keras, found)
    wrong = [name for name in real if real[name] == bool(objection(Use(name), versions))]
    return len(real), [n for n in wrong if real[n]], [n for n in wrong if not real[n]]


def report(python: Path) -> int:
    tried, refused, passed = compare(python)
    print(f"{tried} names")
    print(f"{len(passed)} are missing, and the table lets them through:", *passed)
    print(f"{len(refused)} exist, and the table rules them out:", *refused)
    return 1 if refused else 0
