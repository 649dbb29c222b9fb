"""From plans and locks to the bytes of every generated file."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import replace

from envgen import frontends
from envgen.backends import backend_of
from envgen.base.templating import fill
from envgen.bundle import record, requirements
from envgen.bundle.adopted import Adopted
from envgen.bundle.condalock import conda_lock_text
from envgen.bundle.finding import RECORD
from envgen.bundle.record import LockedTarget, Record
from envgen.bundle.runtime import HOOK, HOOK_FOLDER, hook_command, hook_wheel, smoke_test_of
from envgen.catalog.stacks import TENSORFLOW
from envgen.model.addresses import shareable
from envgen.model.lock import Lock, PipFile, PipPackage, locked_distribution
from envgen.model.plan import Plan
from envgen.model.summary import Summary
from envgen.model.uses import UsedName
from envgen.target.manifest import SCHEMA_FILE
from envgen.target.osnames import LABELS, system_label
from envgen.target.schema import schema_text

_EXPORT_FILES = {
    "pylock": ("pylock.toml",),
    "explicit": ("conda-explicit.txt",),
    "dockerfile": ("Dockerfile",),
    "apptainer": ("apptainer.def", "smoke_test.sbatch"),
}


def render_bundle(
    plans: Sequence[Plan],
    locks: Sequence[Lock],
    same_tensorflow: bool,
    adopted: Sequence[Adopted] = (),
) -> tuple[dict[str, bytes], Record]:
    """Every file but envgen.yml, by its path in the bundle."""
    files = {
        ".gitattributes": fill("bundle/gitattributes", mark=record.MARK).encode(),
        SCHEMA_FILE: schema_text(f"{record.MARK}: do not edit.").encode(),
    }
    targets = []
    for plan, solved in zip(plans, locks, strict=True):
        label, lock = plan.spec.label, shareable(solved, plan.spec.indexes)
        summary = _as_locked(plan, lock)
        targets.append(LockedTarget(label, record.normal_form(plan.spec), summary, lock))
        uses = {use for each in adopted if each.target in (None, label) for use in each.uses}
        for name, content in _target_files(plan, lock, summary, sorted(uses)).items():
            files[f"{label}/{name}" if label else name] = content
    if plans[0].spec.label:
        overview = fill("bundle/team-README.md", mark=record.MARK, targets=targets, labels=LABELS)
        files["README.md"] = overview.encode()
    digests = {path: record.digest(path, content) for path, content in files.items()}
    labels = {None, *(target.label for target in targets)}
    kept = tuple(each for each in adopted if each.target in labels)
    locked = Record(targets, same_tensorflow, digests, adopted=kept)
    return {**files, RECORD: record.dump_record(locked).encode()}, locked


def _target_files(
    plan: Plan, lock: Lock, summary: Summary, uses: Sequence[UsedName]
) -> dict[str, bytes]:
    version, wheel_name, wheel = hook_wheel(_hook_settings(plan))
    wheel_file = PipFile(wheel_name, hashlib.sha256(wheel).hexdigest(), len(wheel))
    hook = PipPackage(HOOK, version, (wheel_file,))
    values = {
        "mark": record.MARK,
        "plan": plan,
        "spec": plan.spec,
        "stack": plan.stack,
        "runtime": plan.stack.runtime,
        "summary": summary,
        "lock": lock,
        "hook": hook,
        "hook_folder": HOOK_FOLDER,
        "hook_command": hook_command(version),
        "system": system_label(plan.spec.os, summary.arch),
        "subdir": plan.spec.runs_on.conda_subdir,
        "extra_lists": requirements.extra_lists(lock, plan.spec),
        "venv_works": not plan.needs_conda,
    }
    front_end_files = frontends.files(plan, lock)
    texts = {
        "environment.yml": fill("bundle/environment.yml", **values),
        **requirements.files(lock, plan.spec, values),
        "conda-lock.yml": fill("bundle/conda-lock-head.yml", **values)
        + conda_lock_text(lock, plan.spec.runs_on),
        "smoke_test.py": smoke_test_of(plan, lock, summary, version, uses),
        "README.md": fill(
            "bundle/README.md",
            front_ends=frontends.readme(plan, lock),
            connects=frontends.CONNECT_SCRIPT in front_end_files,
            **values,
        ),
        **front_end_files,
    }
    for export in plan.spec.exports:
        texts |= {name: fill(f"exports/{name}", **values) for name in _EXPORT_FILES[export]}
    encoded = {name: text.encode() for name, text in texts.items()}
    return {**encoded, f"{HOOK_FOLDER}/{wheel_name}": wheel}


def _as_locked(plan: Plan, lock: Lock) -> Summary:
    keras, versions = plan.choice.keras, lock.pip_versions
    names = ("tensorflow", "tensorflow-cpu", "tensorflow-macos")
    beside = next(((name, versions[name]) for name in names if name in versions), None)
    return replace(
        plan.summary,
        keras=versions[keras.package] if keras.package else keras.version,
        distribution=locked_distribution(plan.stack, lock),
        other_tensorflow=beside if plan.stack.backend != TENSORFLOW else None,
    )


def _hook_settings(plan: Plan) -> dict[str, object]:
    environment = dict(backend_of(plan.stack).hook_variables(plan))
    if plan.choice.compiles_ptx:
        # With the driver's default cache, the compiling would repeat at every start.
        environment["CUDA_CACHE_MAXSIZE"] = str(2**31)
    return {
        "platform": plan.spec.runs_on.os,
        "cuda_from": plan.stack.cuda_from,
        "libraries": list(plan.stack.libraries.values()),
        "environment": environment,
        "on_cpu": plan.stack.on_cpu,
        "cuda_users": [stack.backend for stack in (plan.stack, plan.stack.torch) if stack],
    }
