"""The bundle of the project that doctor was asked in, and how a cure changes it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.specifiers import SpecifierSet

from envgen.base.versions import in_series, major, minor
from envgen.bundle.adopted import Adopted
from envgen.bundle.finding import command_for
from envgen.bundle.open import open_bundle
from envgen.bundle.record import LockedTarget, Record
from envgen.catalog import names
from envgen.catalog.load import load_catalog
from envgen.catalog.stacks import TENSORFLOW, Keras
from envgen.choose.packages import known_demands
from envgen.choose.plans import plan_targets
from envgen.doctor.needs import Needs, Remedy, as_typed
from envgen.errors import EnvgenError, InputError, NoFitError
from envgen.findings import Cure
from envgen.hardware import host
from envgen.model.plan import Plan
from envgen.target import values
from envgen.target.dependency import parse_dependency
from envgen.target.formats import Format
from envgen.target.manifest import Manifest
from envgen.target.options import Target
from envgen.target.spec import parse_target

Keys = dict[str, str]


@dataclass(frozen=True, eq=False)
class Project:
    bundle: Path
    declared: Target
    format: Format
    locked: LockedTarget
    adopted: tuple[Adopted, ...] = ()

    @classmethod
    def of(cls, bundle: Path, manifest: Manifest, record: Record, label: str | None) -> Project:
        declared, locked = manifest.targets().get(label), record.target(label)
        if not declared or not locked:
            make = command_for("make", bundle)
            raise InputError("envgen.yml's targets are not those locked", hint=f"run `{make}`")
        return cls(bundle, declared, manifest.format, locked, record.adopted)

    @property
    def versions(self) -> names.Versions:
        summary, packages = self.locked.summary, self.locked.lock.pip_versions
        return names.Versions(
            summary.version if summary.backend == TENSORFLOW else None,
            Keras(summary.keras, summary.keras_package),
            packages,
            has_api_1=self.locked.spec.has_api_1,
        )

    def has(self, text: str) -> bool:
        """Whether its lock meets this entry of `add:`."""
        wanted, lock = parse_dependency(text), self.locked.lock
        if wanted.in_conda:
            return wanted.name in lock.conda_versions
        version = lock.pip_versions.get(wanted.name)
        return version is not None and SpecifierSet(wanted.specifier).contains(version, True)

    def has_key(self, key: str, value: str) -> bool:
        summary = self.locked.summary
        if key == "tensorflow":
            return summary.backend == TENSORFLOW and summary.version in values.tensorflow(value)
        if key == "keras":
            return in_series(summary.keras, value) and bool(
                summary.keras_package or "." not in value
            )
        locked = {"python": summary.python, "backend": summary.backend}
        return locked.get(key, self.declared.declared().get(key)) == value


def project_at(bundle: Path) -> Project | None:
    """None where there is no usable bundle. Of a team's targets, it takes one for this system."""
    try:
        manifest, record = open_bundle(bundle)
        nearest = min(record.targets, key=lambda each: each.summary.os != host.host_os())
        return Project.of(bundle, manifest, record, nearest.label)
    except EnvgenError:
        return None


def amendment(project: Project, needs: Needs) -> Remedy:
    """The least change to the bundle that meets these needs."""
    pins = [needs.pin] if needs.pin and not needs.keys and not needs.tensorflows else []
    add = [text for text in dict.fromkeys((*needs.add, *pins)) if not project.has(text)]
    for wanted in _alternatives(needs, project):
        keys = {key: value for key, value in wanted.items() if not project.has_key(key, value)}
        if not keys and not add:
            return _as_it_is(project)
        if fitted := _fitted(project, wanted if keys else {}, add):
            changes = (*fitted[0].items(), *(("add", text) for text in add))
            return _with_command(project, changes, fitted[1])
    second = "For the CPU, make" if project.locked.spec.gpus else "To start from the code, make"
    return Remedy(
        f"Nothing that would do fits this bundle, for {project.locked.summary.machine}. "
        f"{second} a second bundle: envgen make --gpu none --from . --out cpu-env"
    )


def _alternatives(needs: Needs, project: Project) -> Iterator[Keys]:
    has_api_1 = project.locked.spec.has_api_1
    for version in needs.tensorflows:
        api = {"tensorflow-api": "2"} if has_api_1 else {}
        yield {"tensorflow": version, **api, **dict(needs.keys)}
    if not has_api_1 and any(version.startswith("1.") for version in needs.tensorflows):
        yield {"tensorflow-api": "1", **{k: v for k, v in needs.keys if k != "python"}}
    if not needs.tensorflows:
        yield dict(needs.keys)


def _fitted(project: Project, keys: Keys, add: list[str]) -> tuple[Keys, Plan] | None:
    """The keys, with those that must move with them."""
    summary = project.locked.summary
    staying = {"python": summary.python, "keras": major(summary.keras)}
    if summary.backend == TENSORFLOW and keys.get("backend", TENSORFLOW) == TENSORFLOW:
        staying["tensorflow"] = summary.version
    for moving in ((), ("python",), ("python", "tensorflow"), ("python", "tensorflow", "keras")):
        declared = {k: v for k, v in project.declared.declared().items() if k not in staying}
        held = {key: value for key, value in staying.items() if key not in moving}
        if "keras" in held and project.declared.keras:
            held["keras"] = project.declared.keras
        target = Target.from_keys({**declared, **held, **keys}).updated(Target(add=add))
        if plan := _plan(target, project):
            return {**_moved(project, plan, keys), **keys}, plan
    return None


def _moved(project: Project, plan: Plan, keys: Keys) -> Keys:
    """`envgen make` moves none of these unless it is told to, or they no longer fit."""
    declared, summary, moved = project.declared, project.locked.summary, {}
    is_another = plan.stack.backend == TENSORFLOW and plan.stack.minor != minor(summary.version)
    if is_another and (declared.tensorflow or "tensorflow-api" not in keys):
        moved["tensorflow"] = plan.stack.minor
    if plan.choice.python != summary.python and (declared.python or not is_another):
        moved["python"] = plan.choice.python
    if declared.keras and not in_series(plan.choice.keras.version, values.keras(declared.keras)):
        moved["keras"] = major(plan.choice.keras.version)
    return moved


def _plan(target: Target, project: Project) -> Plan | None:
    try:
        spec = parse_target(target, project.locked.label, project.format)
        return plan_targets([replace(spec, demands=tuple(known_demands(spec)))], load_catalog())[0]
    except (InputError, NoFitError):
        return None


def _with_command(project: Project, changes: tuple[tuple[str, str], ...], plan: Plan) -> Remedy:
    label, bundle = project.locked.label, project.bundle
    changes = (*changes, ("target", label)) if label else changes
    is_another = plan.stack.version != project.locked.summary.version
    gives = f"It gives {plan.stack.title}. " if is_another else ""
    text = f"{gives}Run this, then `{command_for('sync', bundle)}`:"
    return Remedy(f"{text}\n{command_for('make', bundle, *as_typed(changes))}", Cure(changes))


def _as_it_is(project: Project) -> Remedy:
    run = command_for("run", project.bundle)
    return Remedy(
        f"This project's bundle needs no change for that. Start your command with `{run}`, "
        f"after this:\n{command_for('sync', project.bundle)}",
        Cure(()),
    )
