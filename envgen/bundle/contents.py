"""What one target's files are made from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from envgen.base.templating import fill
from envgen.bundle.record import MARK
from envgen.bundle.requirements import ExtraList, extra_lists, is_listed
from envgen.bundle.runtime import HOOK_FOLDER, hook_command
from envgen.catalog.packages import USUAL_BUILDS, package_facts
from envgen.model.lock import Lock, PipPackage
from envgen.model.plan import Plan
from envgen.model.summary import Summary
from envgen.target.osnames import system_label

_DOCKER_PLATFORMS = {"x86-64": "linux/amd64", "arm64": "linux/arm64"}


@dataclass(frozen=True)
class Contents:
    plan: Plan
    lock: Lock
    summary: Summary
    hook: PipPackage

    @property
    def hook_path(self) -> str:
        return f"{HOOK_FOLDER}/{self.hook.files[0].name}"

    @cached_property
    def extra_lists(self) -> list[ExtraList]:
        return extra_lists(self.lock, self.plan.spec)

    @property
    def excluded(self) -> list[str]:
        """What a package may ask for, and must not get: it would overwrite a locked one."""
        held = self.lock.pip_versions.keys() & package_facts().tensorflows
        others = [name for name in USUAL_BUILDS if held and name not in held]
        return [*others, *self.plan.stack.excludes]

    def fill(self, template: str, **more: object) -> str:
        spec = self.plan.spec
        return fill(
            template,
            mark=MARK,
            plan=self.plan,
            spec=spec,
            stack=self.plan.stack,
            runtime=self.plan.stack.runtime,
            summary=self.summary,
            lock=self.lock,
            hook=self.hook,
            hook_folder=HOOK_FOLDER,
            hook_path=self.hook_path,
            hook_command=hook_command(self.hook.version),
            system=system_label(spec.os, self.summary.arch),
            subdir=spec.runs_on.conda_subdir,
            extra_lists=self.extra_lists,
            excluded=self.excluded,
            overrides=self.plan.stack.overrides,
            docker_platform=_DOCKER_PLATFORMS[spec.runs_on.arch],
            # Whether conda-lock.yml and pylock.toml can name every package of requirements.txt.
            all_addressed=_all_addressed(self.lock.pip),
            adds_pip=any(not each.in_conda for each in spec.dependencies),
            venv_works=not self.plan.needs_conda,
            **more,
        )


def _all_addressed(packages: Sequence[PipPackage]) -> bool:
    return all(p.files[0].url for p in packages if is_listed(p))
