"""`envgen add` and `envgen remove`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from envgen.base.wording import listing, quoted
from envgen.bundle import write
from envgen.bundle.finding import command_for, naming_in_hints
from envgen.bundle.open import named_target, open_bundle
from envgen.bundle.receipt import read_receipt
from envgen.bundle.record import LockedTarget, Record
from envgen.environment.changing import Synced, bring_along, holding
from envgen.environment.held import Key
from envgen.environment.job import Job
from envgen.environment.options import EnvironmentOptions
from envgen.environment.place import not_installed
from envgen.environment.trying import try_lock
from envgen.errors import InputError, did_you_mean
from envgen.report import Reporter
from envgen.resolve.draft import Made, draft_bundle
from envgen.resolve.request import Request, refuse_stand_ins
from envgen.target.dependency import Dependency, FromIndex, FromPath, parse_dependency
from envgen.target.manifest import Manifest, with_keys, without_packages
from envgen.target.options import Target

# The record gives the names of packages that envgen.yml knows only by their folders.
Edit = Callable[[Manifest, Record], Manifest]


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


def adding(new: Target, label: str | None) -> Edit:
    """A package that is there already keeps its line, and whatever the new entry does not say."""
    refuse_stand_ins(new)

    def edit(manifest: Manifest, record: Record) -> Manifest:
        own = list(_entries(manifest, label))
        for text in map(str.strip, new.add):
            asked = parse_dependency(text)
            for at, old in enumerate(map(parse_dependency, own)):
                if _is_same(old, asked, record) and old.marker == asked.marker:
                    merged = _merged(old, asked)
                    own[at] = {asked: text, old: own[at]}.get(merged, str(merged))
                    break
            else:
                own.append(text)
        return with_keys(manifest, Target(indexes=new.indexes), label, packages=own)

    return edit


def _merged(old: Dependency, new: Dependency) -> Dependency:
    extras = tuple(sorted({*old.extras, *new.extras}))
    if new.is_direct:
        return replace(new, extras=extras)
    if old.is_direct and new.specifier:
        raise InputError(
            f"{new.name} is added as {old}, and a {new.name} on an index may be another package",
            hint=f"give its new folder, file or address, or first remove {quoted(new.name)}",
        )
    return replace(old, extras=extras, specifier=new.specifier or old.specifier)


def removing(names: Target, label: str | None) -> Edit:
    def edit(manifest: Manifest, record: Record) -> Manifest:
        labels = [label] if label else [None, *manifest.named]
        known = [text for each in labels for text in _entries(manifest, each)]
        unwanted = set()
        for name in names.add:
            if not (found := _matching(name, known, record)):
                raise _not_added(name, known, _entries(manifest, None), record)
            unwanted.update(found)
        for each in labels:
            manifest = without_packages(manifest, each, unwanted)
        return manifest

    return edit


def _entries(manifest: Manifest, label: str | None) -> Sequence[str]:
    return (manifest.named[label] if label else manifest.common).add


def _name(dependency: Dependency, record: Record) -> str:
    names = (target.lock_name(dependency) for target in record.targets)
    return next(filter(None, names), "")


def _is_same(one: Dependency, other: Dependency, record: Record) -> bool:
    paths = [each.source.path for each in (one, other) if isinstance(each.source, FromPath)]
    if len(paths) == 2 and paths[0] == paths[1]:
        return True
    name = _name(one, record)
    is_same = name == _name(other, record) if name else one.source == other.source
    return is_same and one.in_conda == other.in_conda


def _matching(name: str, entries: Sequence[str], record: Record) -> list[str]:
    """A bare name also finds conda's package, where pip has none of that name."""
    asked, known = parse_dependency(name), {text: parse_dependency(text) for text in entries}
    same = [text for text, each in known.items() if _is_same(each, asked, record)]
    is_bare = asked.source == FromIndex()
    return same or [text for text, each in known.items() if is_bare and each.name == asked.name]


def _not_added(
    name: str, entries: Sequence[str], shared: Sequence[str], record: Record
) -> InputError:
    if _matching(name, shared, record):
        return InputError(f"all targets share {name}", hint="leave out --target")
    own = [_name(parse_dependency(text), record) or text for text in entries]
    others = f"it has {listing(own)}" if own else "it has none"
    return InputError(
        f"{name} is not among the packages that envgen.yml adds",
        hint=did_you_mean(name, own) or f"{others}; `envgen list` shows who asked for the rest",
    )


def edit_bundle(
    bundle: Path,
    edit: Edit,
    options: EnvironmentOptions,
    reporter: Reporter,
    *,
    sync: bool,
    force: bool,
    allow_cpu: bool,
    offline: bool,
) -> Edited:
    write.recover(bundle, reporter)
    manifest, old = open_bundle(bundle)
    if options.label and named_target(old, options.label).label not in manifest.named:
        raise InputError(
            f"envgen.yml has no target {options.label}", hint=f"run `{command_for('make', bundle)}`"
        )
    if options.prefix and read_receipt(options.prefix):
        # --target says whose list to edit. The environment stays the target's that it is.
        options = options._replace(label=None)
    with holding(bundle, old, options, reporter, force=force) if sync else nullcontext() as place:
        if sync and options.prefix and place is None:
            raise not_installed(bundle, old, options)
        with naming_in_hints(bundle):
            draft = draft_bundle(
                Request(), bundle, reporter, offline=offline, edit=lambda saved: edit(saved, old)
            )
        if place is None or not (target := draft.record.target(place.target.label)):
            return Edited(draft.write(reporter))
        if draft.files is None:
            job = Job(bundle, old, place, target.folder(bundle).resolve(), allow_cpu)
            synced = bring_along(job, reporter)
            return Edited(draft.write(reporter) if synced.ok else draft.made, synced)
        made = [draft.made]
        synced = try_lock(
            bundle,
            place,
            draft.record,
            draft.files,
            lambda: made.append(draft.write(reporter)),
            reporter,
            allow_cpu=allow_cpu,
            unwanted=_asked_for(place.target) - _asked_for(target),
        )
        return Edited(made[-1], synced)


def _asked_for(target: LockedTarget) -> set[Key]:
    return {
        ("conda" if each.in_conda else "pip", target.lock_name(each))
        for each in target.spec.dependencies
    }
