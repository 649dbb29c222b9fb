"""`envgen run`. Where the environment is known and current, it reads no lock and loads little."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from envgen.base import prefix as layout
from envgen.base import process
from envgen.base.wording import quoted
from envgen.bundle.finding import PENDING, command_for, is_bundle, stamp
from envgen.bundle.receipt import read_receipt
from envgen.environment import registry
from envgen.errors import EnvgenError, ExitCode, InputError
from envgen.report import Reporter


def launch(
    command: Sequence[str | os.PathLike[str]],
    bundle: Path,
    prefix: Path | None,
    reporter: Reporter,
    *,
    label: str | None,
    venv: bool,
) -> tuple[list[str], process.Variables]:
    """The command with its program found, and the variables to start it with."""
    if not command or isinstance(command, str):
        raise InputError(
            "there is no command to run", hint="for example: envgen run python train.py"
        )
    place = _known(bundle, prefix, label, venv=venv) or _found(
        bundle, prefix, label, venv, reporter
    )
    folders = [*map(str, layout.program_folders(place)), *os.get_exec_path()]
    name, *arguments = (os.fspath(word) for word in command)
    own, other = ("CONDA_PREFIX", "VIRTUAL_ENV")[:: 1 if layout.is_conda(place) else -1]
    variables = {
        "PATH": os.pathsep.join(folders),
        own: str(place),
        other: None,
        "PYTHONHOME": None,
        "RETICULATE_PYTHON": str(layout.python_of(place)),
    }
    return [_program(name, folders, bundle), *arguments], variables


def _known(bundle: Path, prefix: Path | None, label: str | None, *, venv: bool) -> Path | None:
    for pointer in registry.pointers_of(bundle) if is_bundle(bundle) else ():
        place = Path(pointer.prefix)
        if (prefix and prefix.resolve() != place) or label not in (None, pointer.target):
            continue
        receipt = read_receipt(place)
        now = (str(place), str(bundle.resolve()), stamp(bundle / (pointer.target or "")))
        is_unfinished = registry.is_unfinished(place) or os.path.lexists(bundle / PENDING)
        is_current = receipt and receipt[:3] == now and not is_unfinished
        return place if is_current and not (venv and layout.is_conda(place)) else None
    return None


def _found(
    bundle: Path, prefix: Path | None, label: str | None, venv: bool, reporter: Reporter
) -> Path:
    from contextlib import suppress

    from envgen.base.locks import exclusive
    from envgen.bundle import write
    from envgen.bundle.open import open_bundle
    from envgen.environment import place as environments
    from envgen.environment import replacement
    from envgen.environment.difference import difference, has_its_python

    write.recover(bundle, reporter)
    record, wish = open_bundle(bundle)[1], environments.EnvironmentOptions(prefix, venv, label)
    place = environments.find(bundle, record, wish)
    if registry.is_unfinished(place.prefix):
        with exclusive(place.prefix, patience=1):
            replacement.recover(place.prefix, reporter)
    owner = registry.other_owner(place.prefix, bundle)
    if not place.exists or (owner and not prefix):
        raise environments.not_installed(bundle, place, wish)
    receipt, target = read_receipt(place.prefix), place.target
    is_ours = not owner and environments.is_from_a_bundle(place.prefix, bundle)
    if is_ours:
        environments.follow_move(bundle, place)
    once = [(kind, n) for kind in ("pip", "conda") for n in getattr(receipt, kind, ())]
    sync = command_for("sync", bundle)
    if receipt and Path(receipt.prefix) != place.prefix:
        reporter.warning(f"{place.prefix} was moved, so its programs may not start. Run: {sync}")
    elif not has_its_python(target, place.prefix) or (
        difference(record, target, place.prefix, once, exact=False).changes
    ):
        reporter.warning(f"{place.prefix} is behind its bundle. To catch up, run: {sync}")
    elif is_ours and not receipt:
        new = environments.receipt_for(bundle, target.folder(bundle), place, allow_cpu=False)
        with suppress(OSError):
            registry.write_receipt(place.prefix, new)
    return place.prefix


def _program(name: str, folders: Sequence[str], bundle: Path) -> str:
    """As a shell finds it. Windows itself would look beside envgen's own Python first."""
    endings = [""]
    if os.name == "nt":
        known = os.environ.get("PATHEXT", ".COM;.EXE;.BAT;.CMD").lower().split(";")
        endings = [""] if Path(name).suffix.lower() in known else known
    has_folder = os.sep in name or "/" in name
    places = [name] if has_folder else [f"{folder or '.'}{os.sep}{name}" for folder in folders]
    files = [place + end for place in places for end in endings if Path(place + end).is_file()]
    if found := next((file for file in files if os.access(file, os.X_OK)), None):
        return found
    is_script = name.endswith(".py")
    error = EnvgenError(
        f"{name} cannot be run" if files else f"{name} was not found in the environment or on PATH",
        hint=command_for("run", bundle, "python", quoted(name))
        if is_script
        else f"check its name; `{command_for('add', bundle, 'PACKAGE')}` adds a package",
    )
    error.exit_code = ExitCode.CANNOT_RUN if files else ExitCode.NOT_FOUND
    raise error
