"""What to find out before downloading gigabytes."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from envgen.base.installed import path_packages
from envgen.base.versions import at_least, numbers
from envgen.base.wording import listing, quoted, size
from envgen.bundle.finding import DEFAULT_BUNDLE, command_for
from envgen.bundle.record import LockedTarget
from envgen.bundle.runtime import why_left_out
from envgen.catalog.load import load_catalog
from envgen.catalog.platforms import platform_of
from envgen.catalog.stacks import BACKENDS
from envgen.choose.cards import min_driver
from envgen.errors import EnvgenError, InputError, NoFitError, ToolError
from envgen.hardware import host
from envgen.hardware.gpu import Gpu, Machine
from envgen.model.lock import Lock
from envgen.target.osnames import LABELS

# Unpacked size over download size, rounded up from real installs.
_WHEEL_GROWTH, _CONDA_GROWTH = 2.2, 3.0


def pick_target(targets: Sequence[LockedTarget], machine: Machine) -> LockedTarget:
    """The target that was made for a machine like this one."""
    fitting = [target for target in targets if system_problem(target) is None]
    if not fitting:
        problems = [f"{t.label or 'It'} {system_problem(t)}." for t in targets]
        raise NoFitError(
            "this bundle is not for this machine",
            details=problems,
            hint="make one for it: `envgen make --out FOLDER` detects the card and the system",
        )
    on_cpu = [target for target in fitting if not target.summary.cards]
    on_gpu = [target for target in fitting if target.summary.cards]
    fitting = on_gpu if not on_cpu or any(not gpu_problem(t, machine) for t in on_gpu) else on_cpu
    scores = [_likeness(target, machine) for target in fitting]
    best = [target for target, score in zip(fitting, scores, strict=True) if score == max(scores)]
    if len(best) > 1:
        raise InputError(
            f"{listing(str(target.label) for target in best)} all fit this machine",
            hint=f"choose one: --target {best[0].label}",
        )
    return best[0]


def system_problem(target: LockedTarget) -> str | None:
    spec, here = target.spec, host.host_os()
    if spec.runs_on.os != platform_of(here).os:
        return f"is for {LABELS[spec.os]}, and this is {LABELS[here]}"
    if host.host_arch() != spec.runs_on.arch:
        return f"is for an {spec.runs_on.arch} processor, and this one is {host.host_arch()}"
    glibc = host.host_glibc()
    if target.lock.glibc and not (glibc and at_least(glibc, target.lock.glibc)):
        return f"needs glibc {target.lock.glibc}, and this system has {glibc or 'none'}"
    macos, needed = host.host_macos(), oldest_macos(target.lock)
    if macos and not at_least(macos, needed):
        return f"needs macOS {needed} or later, and this is {macos}"
    return None


def oldest_macos(lock: Lock) -> str:
    """The oldest for which every package has a file. "0" where none sets a limit."""
    floors = ["0"]
    for package in lock.pip:
        tags = (re.search(r"macosx_(\d+)_(\d+)", file.name) for file in package.files)
        floors.append(
            min((".".join(t.groups()) if t else "0" for t in tags), key=numbers, default="0")
        )
    for conda in lock.conda:
        floors += re.findall(r"__osx >=([\d.]+)", " ".join(conda.depends))
    return max(floors, key=numbers)


def needed_driver(target: LockedTarget) -> str | None:
    """The record's figure, or today's where that is higher."""
    stored, stack = target.summary.min_driver, load_catalog().stack(target.summary.stack_id)
    usable = {card.compute_capability for card in target.summary.cards if card.usable}
    gpus = [gpu for gpu in target.spec.gpus if gpu.compute_capability in usable]
    today = min_driver(stack, target.spec, gpus) if stack else None
    return stored and max(stored, today or stored, key=numbers)


def gpu_problem(
    target: LockedTarget, machine: Machine, bundle: Path = Path(DEFAULT_BUNDLE)
) -> EnvgenError | None:
    """Why it would not get a GPU here."""
    declared = needed = needed_driver(target)
    if not needed:
        return None
    name = BACKENDS[target.summary.backend]
    anyway = "--allow-cpu installs it all the same"
    if host.is_wsl_1():
        return EnvgenError(host.WSL_1, hint=f"{host.WSL_1_HINT}; {anyway}")
    if machine.driver is None and not host.driver_loads():
        return EnvgenError(
            f"found no NVIDIA driver on this machine, so {name} would use the CPU",
            details=[machine.problem] if machine.problem else [],
            hint=f"install NVIDIA driver {needed} or later. On a cluster's login node, {anyway}, "
            "and it is the GPU nodes that need that driver. With no NVIDIA card, "
            "`envgen make --gpu none --out FOLDER` is for the CPU",
        )
    stack = load_catalog().stack(target.summary.stack_id)
    left_out = _left_out(target, machine)
    usable = [gpu for gpu in machine.gpus if gpu not in left_out]
    if stack and usable:
        # These may not be the cards that the bundle was made for.
        needed = target.summary.min_driver or needed
        here = replace(target.spec, os=host.host_os())
        needed = max(needed, min_driver(stack, here, usable) or needed, key=numbers)
    if machine.driver and not at_least(machine.driver, needed):
        cards = [f"--gpu {quoted(gpu.name)}" for gpu in dict.fromkeys(usable) if needed != declared]
        remake = command_for("make", bundle, target.option, *cards, f"--driver {machine.driver}")
        return EnvgenError(
            f"this bundle needs NVIDIA driver {needed} or later, and this one is {machine.driver}",
            hint=f"upgrade the driver, or run `{remake}`; {anyway}",
        )
    if left_out and not usable:
        return EnvgenError(
            f"this bundle cannot use this machine's {machine.gpus[0].name}",
            details=[f"{left_out[machine.gpus[0]]}."],
            hint=f"`envgen make --out FOLDER` makes one for this card; {anyway}",
        )
    return None


def _left_out(target: LockedTarget, machine: Machine) -> dict[Gpu, str]:
    """This machine's cards that the smoke test will hide, each with the reason."""
    stack = load_catalog().stack(target.summary.stack_id)
    if not stack or not stack.runtime:
        return {}
    declared = {card.compute_capability: card.usable for card in target.summary.cards}
    reasons = {}
    for gpu in machine.gpus:
        objection = why_left_out(stack, gpu)
        if not declared.get(gpu.compute_capability, objection is None):
            reasons[gpu] = (
                f"{stack.name} {stack.minor} {objection.reason}"
                if objection
                else "The bundle's README.md says why"
            )
    return reasons


def warnings(
    target: LockedTarget, machine: Machine, prefix: Path, bundle: Path, *, venv: bool
) -> Iterator[str]:
    """What will be in the way once it is installed, and costs nothing to change now."""
    left_out = _left_out(target, machine)
    # If all are, that is gpu_problem's to say.
    for gpu, reason in left_out.items() if set(left_out) != set(machine.gpus) else ():
        yield (
            f"{gpu.name} will be left out. {reason}. The smoke test gives the "
            "CUDA_VISIBLE_DEVICES that keeps your own programs off it."
        )
    for name, copy in path_packages().items():
        if target.lock.pip_versions.get(name, copy.versions[0]) != copy.versions[0]:
            yield f"PYTHONPATH puts the {name} in {copy.folder} before the locked one: take it off."
    uses_r = any(name.startswith("r-") for name in target.summary.front_ends)
    if uses_r and target.summary.os == "windows" and not venv and not str(prefix).isascii():
        yield (
            f"R may not start a conda environment in {prefix}, because of its accents. Add --venv, "
            "or choose a folder such as --prefix C:\\Users\\Public\\r-tensorflow."
        )


def sizes(lock: Lock, *, venv: bool) -> tuple[int, int]:
    """Bytes to download, and about how many they become on disk."""
    pip = sum(p.files[0].size for p in (lock.pip if venv else lock.pip_after_conda) if p.files)
    conda = 0 if venv else sum(package.size for package in lock.conda)
    return pip + conda, int(pip * _WHEEL_GROWTH + conda * _CONDA_GROWTH)


def require_space(folder: Path, needed: int, remedy: str) -> None:
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    free = shutil.disk_usage(existing).free
    if free < needed:
        raise ToolError(
            f"this environment needs about {size(needed)}, and {existing} has {size(free)} free",
            hint=f"free some space, or {remedy}",
        )


def _likeness(target: LockedTarget, machine: Machine) -> tuple[bool, ...]:
    gpus = target.spec.gpus
    capabilities = {gpu.compute_capability for gpu in machine.gpus}
    return (
        gpu_problem(target, machine) is None,
        any(gpu in machine.gpus for gpu in gpus),
        any(gpu.compute_capability in capabilities for gpu in gpus),
        target.spec.os == host.host_os(),
    )
