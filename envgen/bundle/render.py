"""From plans and locks to the bytes of every generated file."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import replace

from envgen import frontends
from envgen.backends import backend_of
from envgen.base.templating import fill
from envgen.bundle import record
from envgen.bundle.adopted import Adopted
from envgen.bundle.contents import Contents
from envgen.bundle.exports import EXPORTS
from envgen.bundle.finding import RECORD
from envgen.bundle.record import LockedTarget, Record
from envgen.bundle.requirements import is_listed
from envgen.bundle.runtime import HOOK, hook_wheel, smoke_test_of
from envgen.catalog.stacks import TENSORFLOW
from envgen.catalog.tensorflow1 import tensorflow_1
from envgen.model.addresses import shareable
from envgen.model.lock import Lock, PipFile, PipPackage, locked_distribution
from envgen.model.plan import Plan
from envgen.model.summary import Summary
from envgen.model.uses import UsedName
from envgen.target.manifest import SCHEMA_FILE
from envgen.target.osnames import LABELS
from envgen.target.schema import schema_text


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
        target = LockedTarget(label, record.normal_form(plan.spec), summary, lock)
        targets.append(target)
        uses = {use for each in adopted if each.target in (None, label) for use in each.uses}
        for name, content in _target_files(plan, lock, summary, sorted(uses)).items():
            files[target.path_of(name)] = content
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
    # conda-lock takes longer to load than a bundle takes to check, so it waits until it is needed.
    from envgen.bundle.condalock import conda_lock_text

    host = tensorflow_1().host_on(plan.stack.version) if plan.stack.api else None
    version, wheel_name, wheel = hook_wheel(_hook_settings(plan), host)
    wheel_file = PipFile(wheel_name, hashlib.sha256(wheel).hexdigest(), len(wheel))
    contents = Contents(plan, lock, summary, PipPackage(HOOK, version, (wheel_file,)))
    front_end_files = frontends.files(plan, lock)
    texts = {
        "environment.yml": contents.fill("bundle/environment.yml"),
        **_requirements_files(contents),
        "conda-lock.yml": contents.fill("bundle/conda-lock-head.yml")
        + conda_lock_text(lock, plan.spec.runs_on),
        "smoke_test.py": smoke_test_of(plan, lock, summary, version, uses),
        "README.md": contents.fill(
            "bundle/README.md",
            front_ends=frontends.readme(plan, lock),
            connects=frontends.CONNECT_SCRIPT in front_end_files,
        ),
        **front_end_files,
    }
    for export in plan.spec.exports:
        texts |= EXPORTS[export](contents)
    encoded = {name: text.encode() for name, text in texts.items()}
    return {**encoded, contents.hook_path: wheel}


def _requirements_files(contents: Contents) -> dict[str, str]:
    lock = contents.lock
    layers = {"requirements.txt": lock.pip, "requirements-conda.txt": lock.pip_after_conda}
    texts = {
        name: contents.fill(f"bundle/{name}", packages=tuple(filter(is_listed, packages)))
        for name, packages in layers.items()
    }
    for extra in contents.extra_lists:
        texts[extra.file] = contents.fill("bundle/extra-list.txt", extra=extra)
    return texts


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
