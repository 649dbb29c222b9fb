"""`envgen init`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from envgen.bundle.finding import command_for
from envgen.bundle.write import write_bundle
from envgen.errors import InputError
from envgen.hardware import host
from envgen.model.plan import Plan
from envgen.project.facts import Needs
from envgen.project.file import Reading
from envgen.project.reading import read_paths
from envgen.report import Reporter
from envgen.resolve.draft import lock, open_index
from envgen.resolve.held import plans_for, warn_of_local_driver
from envgen.resolve.request import Request, gpu_names, read_request
from envgen.target.manifest import FILE_NAME
from envgen.target.options import Target
from envgen.target.spec import parse_target


def suggestions(bundle: Path) -> Target:
    """What this machine would answer."""
    if (bundle / FILE_NAME).exists():
        raise InputError(
            f"{bundle / FILE_NAME} already exists",
            hint=f"edit it and run `{command_for('make', bundle)}`, or start another with --out",
        )
    return Target(gpu=gpu_names(host.detect()), os=host.host_os(), front_ends=["python"])


def project_lists(folder: Path, target: Target) -> list[Path]:
    """The folder's own lists of packages, if they can be read."""
    try:
        spec = parse_target(target)
        facts = read_paths([folder], Reading(spec.runs_on), on_gpu=bool(spec.gpus))
    except InputError:
        return []
    listed = (fact for fact in facts if isinstance(fact, Needs) and not fact.only_with)
    return list(dict.fromkeys(fact.origin.file for fact in listed))


def start_bundle(
    target: Target, adopted: Sequence[Path], bundle: Path, reporter: Reporter
) -> list[Plan]:
    """Write envgen.yml alone, once it is known that a stack fits."""
    read = read_request(
        None, Request(target, from_files=adopted), reporter, bundle, None, open_index
    )
    fitted = lock(read, bundle, None, reporter).adoption if adopted else None
    manifest = read.settle(reporter, fitted)
    plans = warn_of_local_driver(plans_for(manifest, None))
    write_bundle(bundle, {}, manifest.text, None, reporter)
    return plans
