"""Put a cure into envgen.yml, and leave every version that the user gave as it is."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from envgen.base.versions import in_series
from envgen.bundle.adopted import Adopted
from envgen.doctor.project import Project
from envgen.errors import EnvgenError, NoFitError
from envgen.findings import Cure
from envgen.project.merging import combined, name_on_pip
from envgen.resolve.adopting import read_project
from envgen.resolve.targetlayers import TargetLayers
from envgen.target import values
from envgen.target.dependency import parse_dependency
from envgen.target.manifest import Manifest, with_keys, without_packages
from envgen.target.options import Target

# Beside `add`, the keys that a cure may set. The others describe the machine.
MOVABLE = ("tensorflow", "tensorflow-api", "keras", "backend", "python", "as-of")


@dataclass(frozen=True)
class Pins:
    # Each key and value that envgen itself chose. All else in envgen.yml is the user's.
    chosen: frozenset[tuple[str, str]] = frozenset()

    @classmethod
    def of(cls, project: Project) -> Pins:
        ours = (each for each in project.adopted if each.target in (None, project.locked.label))
        return cls(frozenset(pair for each in ours for pair in _inferred(each, project)))

    def after(self, cure: Cure, before: Target) -> Pins:
        """With what this cure has chosen, on a target that was declared so."""
        given = {*self.given(before).items(), *(("add", text) for text in before.add)}
        return Pins(self.chosen | {*cure.changes} - given)

    def given(self, declared: Target) -> dict[str, str]:
        keys = ((key, str(value)) for key, value in declared.declared().items() if key in MOVABLE)
        return dict(pair for pair in keys if pair not in self.chosen)

    def cured(self, manifest: Manifest, label: str | None, cure: Cure) -> Manifest:
        """Raises NoFitError where that would move a pin."""
        given = self.given(manifest.targets()[label])
        keys = {
            key: _within(key, value, given[key]) if key in given else value
            for key, value in cure.changes
            if key in MOVABLE
        }
        manifest = with_keys(manifest, Target.from_keys(keys), label)
        for text in (value for key, value in cure.changes if key == "add"):
            manifest = self._with_package(manifest, label, text)
        return manifest

    def _with_package(self, manifest: Manifest, label: str | None, text: str) -> Manifest:
        wanted = parse_dependency(text)
        for old_text in manifest.targets()[label].add:
            old = parse_dependency(old_text)
            if name_on_pip(old) != name_on_pip(wanted):
                continue
            both = combined(old, wanted)
            if ("add", old_text) in self.chosen or not (old.specifier or old.is_direct):
                is_shared = label and old_text in manifest.common.add
                if both is None or not is_shared:
                    owner = None if is_shared else label
                    manifest = without_packages(manifest, owner, [old_text])
                    text = str(both or wanted)
            elif both is None:
                raise _pinned(old_text, text)
        return with_keys(manifest, Target(add=[text]), label)


def _inferred(adopted: Adopted, project: Project) -> Iterator[tuple[str, str]]:
    """What `make --from` worked out. A version in the project's own lists is the user's."""
    layers = TargetLayers(project.declared, Target(), project.locked.label, project.format)
    paths = [project.bundle / path for path in adopted.given]
    try:
        lists = read_project(paths, [], layers, project.bundle)
    except EnvgenError:
        return
    # With no path, the files lay outside the project, and nothing shows what they said.
    if not paths or adopted.extras or adopted.groups:
        return
    stated = lists.keys.declared()
    yield from ((key, str(value)) for key, value in adopted.keys.items() if key not in stated)
    limited = {name_on_pip(each) for each in lists.dependencies if each.specifier or each.is_direct}
    yield from (("add", t) for t in adopted.add if name_on_pip(parse_dependency(t)) not in limited)


def _within(key: str, wanted: str, given: str) -> str:
    """A range of the user's may become narrower, since all that is left of it was allowed."""
    if key == "tensorflow":
        both = values.tensorflow(given) & values.tensorflow(wanted)
        if not both.is_unsatisfiable():
            return str(both)
    elif key == "as-of" or in_series(given, wanted) or given == wanted:
        return given
    elif key == "keras" and in_series(wanted, given):
        return wanted
    raise _pinned(f"{key}: {given}", f"{key}: {wanted}")


def _pinned(given: str, wanted: str) -> NoFitError:
    return NoFitError(
        f"the cure needs {wanted}, and you asked for {given}",
        hint="--fix moves no version that you gave: change it in envgen.yml, or change the code",
    )
