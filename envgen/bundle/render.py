"""From plans and locks to the bytes of every generated file."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import replace

from envgen import frontends
from envgen.backends import backend_of, torch
from envgen.base.templating import fill
from envgen.bundle import record
from envgen.bundle.condalock import conda_lock_text
from envgen.bundle.record import LockedTarget, Record
from envgen.bundle.runtime import HOOK, HOOK_FOLDER, hook_wheel, smoke_test
from envgen.catalog.load import load_catalog
from envgen.catalog.packages import package_facts, unmet_needs
from envgen.catalog.stacks import TENSORFLOW
from envgen.choose.cards import driver_cuda
from envgen.model.lock import Lock, PipFile, PipPackage, locked_distribution
from envgen.model.plan import Plan
from envgen.model.summary import Summary
from envgen.target.manifest import SCHEMA_FILE
from envgen.target.osnames import LABELS, system_label
from envgen.target.schema import schema_text
from envgen.target.values import package_name

_EXPORT_FILES = {
    "pylock": ("pylock.toml",),
    "explicit": ("conda-explicit.txt",),
    "dockerfile": ("Dockerfile",),
    "apptainer": ("apptainer.def", "smoke_test.sbatch"),
}


def render_bundle(
    plans: Sequence[Plan], locks: Sequence[Lock], same_tensorflow: bool
) -> tuple[dict[str, bytes], Record]:
    """Every file but envgen.yml, by its path in the bundle."""
    files = {
        ".gitattributes": fill("bundle/gitattributes", mark=record.MARK).encode(),
        SCHEMA_FILE: schema_text(f"{record.MARK}: do not edit.").encode(),
    }
    targets = []
    for plan, lock in zip(plans, locks, strict=True):
        label = plan.spec.label
        summary = _as_locked(plan, lock)
        targets.append(LockedTarget(label, record.normal_form(plan.spec), summary, lock))
        for name, content in _target_files(plan, lock, summary).items():
            files[f"{label}/{name}" if label else name] = content
    if plans[0].spec.label:
        overview = fill("bundle/team-README.md", mark=record.MARK, targets=targets, labels=LABELS)
        files["README.md"] = overview.encode()
    digests = {path: record.digest(path, content) for path, content in files.items()}
    locked = Record(targets, same_tensorflow, digests)
    return {**files, record.FILE_NAME: record.dump_record(locked).encode()}, locked


def _target_files(plan: Plan, lock: Lock, summary: Summary) -> dict[str, bytes]:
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
        "hook_command": _hook_command(version),
        "system": system_label(plan.spec.os, summary.arch),
        "subdir": plan.spec.runs_on.conda_subdir,
        "venv_works": not plan.needs_conda,
    }
    front_end_files = frontends.files(plan, lock)
    texts = {
        "environment.yml": fill("bundle/environment.yml", **values),
        "requirements.txt": fill("bundle/requirements.txt", packages=lock.pip, **values),
        "requirements-conda.txt": fill(
            "bundle/requirements-conda.txt", packages=lock.pip_after_conda, **values
        ),
        "conda-lock.yml": fill("bundle/conda-lock-head.yml", **values)
        + conda_lock_text(lock, plan.spec.runs_on),
        "smoke_test.py": smoke_test(_expected(plan, lock, version), _smoke_parts(plan, lock)),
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


def _smoke_parts(plan: Plan, lock: Lock) -> tuple[str, ...]:
    has_both = plan.stack.backend == TENSORFLOW and "torch" in lock.pip_versions
    beside = (*torch.SMOKE_PARTS, "smoke/beside_torch") if has_both else ()
    return (*backend_of(plan.stack).SMOKE_PARTS, *beside)


def _hook_command(version: str) -> str:
    return f"python -m pip install --no-index --find-links {HOOK_FOLDER} {HOOK}=={version}"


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


def _expected(plan: Plan, lock: Lock, hook_version: str) -> dict[str, object]:
    """What the smoke test should find."""
    stack, runtime, summary = plan.stack, plan.stack.runtime, _as_locked(plan, lock).to_json()
    gpus = [card.gpu for card in plan.choice.cards if card.usable]
    era = load_catalog().superseded(stack.minor) or load_catalog().born(stack.minor)
    shown = ("name", "stack", "python", "cuda_from", "cuda", "cudnn", "min_driver")
    return {
        **{key: summary[key] for key in (*shown, "gpus", "backend")},
        "platform": plan.spec.runs_on.os,
        "wsl": plan.spec.os == "wsl",
        "on_cpu": stack.on_cpu,
        "rivals": list(package_facts().tensorflows) if summary["tensorflow"] else [],
        "keras_module": plan.choice.keras.module,
        "xla": backend_of(stack).compiles_with_xla(stack),
        "torch_shares_cuda": bool(stack.torch),
        "packages": {**lock.pip_versions, HOOK: hook_version},
        "conda_packages": lock.conda_versions,
        "libraries": [
            {"file": file, "package": runtime.package_of(library)}
            for library, file in stack.libraries.items()
            if runtime
        ],
        "driver_cuda": runtime and driver_cuda(stack, runtime.cuda, gpus),
        "added": _added(plan, lock),
        "era": era if stack.backend == TENSORFLOW else None,
        "ptx_jit": plan.choice.compiles_ptx,
        "hook_command": _hook_command(hook_version),
        "front_ends": list(plan.spec.front_ends),
        "front_end_settings": frontends.smoke_settings(plan, lock),
    }


def _added(plan: Plan, lock: Lock) -> list[str]:
    """What the packages stage tries."""
    held = {*lock.pip_versions, *lock.conda_versions}
    names = [name for name in map(package_name, plan.spec.added) if name in held]
    # Where a bundle keeps a TensorBoard that is known not to start, `check` says so.
    starts = not any(rule.package == "setuptools" for rule in unmet_needs(lock.pip_versions))
    return list(dict.fromkeys([*names, *["tensorboard"] * ("tensorboard" in held and starts)]))
