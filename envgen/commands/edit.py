"""`envgen add` and `envgen remove`."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement

from envgen.base.locks import exclusive
from envgen.base.wording import listing
from envgen.bundle import write
from envgen.bundle.finding import command_for, naming_in_hints, stamp
from envgen.bundle.open import named_target, open_bundle
from envgen.bundle.record import Record
from envgen.commands import sync as syncing
from envgen.commands.sync import Job, Synced
from envgen.environment import place as environments
from envgen.environment.amendment import Amendment
from envgen.environment.place import EnvironmentOptions, Place
from envgen.errors import InputError, NoFitError, did_you_mean
from envgen.report import Reporter
from envgen.resolve.draft import Draft, Made, draft_bundle
from envgen.resolve.request import Request
from envgen.target import values
from envgen.target.manifest import Manifest, with_keys, without_packages
from envgen.target.options import Target

Edit = Callable[[Manifest], Manifest]


@dataclass(frozen=True)
class Edited:
    made: Made
    # None when no environment was brought along.
    synced: Synced | None = None

    @property
    def ok(self) -> bool:
        """If not, the smoke test failed, and neither the bundle nor the environment has changed."""
        return self.synced is None or self.synced.ok

    def to_json(self) -> dict[str, Any]:
        return {**self.made.to_json(), "ok": self.ok, "sync": self.synced and self.synced.to_json()}


def adding(packages: Sequence[str], label: str | None) -> Edit:
    """A package that is there already takes the new version, on its own line."""
    for text in packages:
        values.validate("add", text)

    def edit(manifest: Manifest) -> Manifest:
        own = list((manifest.named[label] if label else manifest.common).add)
        for text in map(str.strip, packages):
            same = [at for at, other in enumerate(own) if _identity(other) == _identity(text)]
            if not same:
                own.append(text)
            elif not _is_bare(text):
                own[same[0]] = text
        return with_keys(manifest, Target(), label, packages=own)

    return edit


def removing(names: Sequence[str], label: str | None) -> Edit:
    for text in names:
        values.validate("add", text)

    def edit(manifest: Manifest) -> Manifest:
        labels = [label] if label else [None, *manifest.named]
        lists = {each: (manifest.named[each] if each else manifest.common).add for each in labels}
        known = [text for texts in lists.values() for text in texts]
        unwanted = {text for name in names for text in _named(name, known, manifest, label)}
        for each in labels:
            manifest = without_packages(manifest, each, unwanted)
        return manifest

    return edit


def _named(name: str, known: Sequence[str], manifest: Manifest, label: str | None) -> list[str]:
    def matching(texts: Sequence[str]) -> list[str]:
        same = [text for text in texts if _identity(text)[1] == _identity(name)[1]]
        own = [text for text in same if _identity(text)[0] == _identity(name)[0]]
        return own if own or _identity(name)[0] else same

    if found := matching(known):
        return found
    if label and matching(manifest.common.add):
        raise InputError(f"all targets share {name}", hint="leave out --target")
    own = [_identity(text)[1] for text in known]
    others = f"it has {listing(own)}" if own else "it has none"
    raise InputError(
        f"{name} is not among the packages that envgen.yml adds",
        hint=did_you_mean(name, own) or f"{others}; `envgen list` shows who asked for the rest",
    )


def _identity(text: str) -> tuple[bool, str, str]:
    """Whether it is conda's, its name, and the condition on which it applies."""
    text = values.package(text)
    is_conda = text.startswith(values.CONDA_PREFIX)
    marker = None if is_conda else Requirement(text).marker
    return is_conda, values.package_name(text), str(marker or "")


def _is_bare(text: str) -> bool:
    return not any(sign in text for sign in "<>=~[ ")


def edit_bundle(
    bundle: Path,
    edit: Edit,
    wish: EnvironmentOptions,
    reporter: Reporter,
    *,
    sync: bool,
    force: bool,
    allow_cpu: bool,
    offline: bool,
) -> Edited:
    write.recover(bundle, reporter)
    manifest, old = open_bundle(bundle)
    if wish.label:
        named_target(old, wish.label)
        if wish.label not in manifest.named:
            raise InputError(
                f"envgen.yml has no target {wish.label}",
                hint=f"run `{command_for('make', bundle)}`",
            )
    place = _installed(bundle, old, wish) if sync else None
    with ExitStack() as held:
        if place:
            held.enter_context(exclusive(place.prefix, patience=1))
            syncing.prepare(bundle, place, wish, reporter, force=force)
        with naming_in_hints(bundle):
            draft = draft_bundle(Request(), bundle, reporter, offline=offline, edit=edit)
        if place is None or not (target := draft.record.target(place.target.label)):
            return Edited(draft.write(reporter))
        trial = Path(held.enter_context(tempfile.TemporaryDirectory(prefix="envgen-"))).resolve()
        folder = target.folder(_laid_out(draft, trial))
        job = Job(bundle, draft.record, replace(place, target=target), folder, False, allow_cpu)
        return _bring_along(draft, replace(job, before=place.target), reporter)


def _installed(bundle: Path, record: Record, wish: EnvironmentOptions) -> Place | None:
    try:
        place = environments.find(bundle, record, wish)
    except NoFitError:
        return None  # It is another machine's bundle.
    if wish.prefix and not place.exists:
        raise environments.not_installed(bundle, place, wish)
    return place if place.exists else None


def _laid_out(draft: Draft, trial: Path) -> Path:
    if draft.files is None:
        return draft.made.folder.resolve()
    for path, content in draft.files.items():
        (trial / path).parent.mkdir(parents=True, exist_ok=True)
        (trial / path).write_bytes(content)
    return trial


def _bring_along(draft: Draft, job: Job, reporter: Reporter) -> Edited:
    if not syncing.can_amend(job.place):
        raise InputError(
            f"{job.place.prefix} must be rebuilt for this, so nothing was changed",
            hint=f"add --no-sync, then run `{command_for('sync', job.bundle)}`",
        )
    if draft.files is None:
        synced = syncing.amend(job, reporter)
        return Edited(draft.write(reporter) if synced.ok else draft.made, synced)
    made = [draft.made]

    def commit(work: Amendment) -> None:
        work.awaits(job.bundle, job.place.target.label, stamp(job.folder))
        made.append(draft.write(reporter))

    synced = syncing.amend(job, reporter, commit)
    return Edited(made[-1], synced)
