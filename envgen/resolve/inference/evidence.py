"""A survey, with its mentions in order of trust and the day of its code."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from envgen.catalog import names
from envgen.catalog.imports import ColabRuntime, colab_on
from envgen.catalog.packages import package_facts
from envgen.project.inference.facts import Mention
from envgen.project.inference.history import last_change
from envgen.project.inference.survey import CodeFile, Survey
from envgen.pycode.facts import Use
from envgen.resolve.inference.ballot import Site

STACK_MODULES = ("tensorflow", "keras", "tf_keras")
_TRUST = ("installs", "advises", "states", "ran", "elsewhere")


@dataclass(frozen=True)
class Day:
    day: str
    where: str
    why: str


@dataclass(frozen=True)
class Evidence:
    survey: Survey

    @cached_property
    def central(self) -> list[CodeFile]:
        """The files that the project is for, the weightiest first."""
        code = [file for file in self.survey.code if not file.standing.is_side]
        return sorted(code, key=lambda file: (not file.standing.is_main, -file.standing.weight))

    @cached_property
    def leading(self) -> list[CodeFile]:
        """Those that speak for the project. Beside its main scripts, a tutorial is often stale."""
        main = [file for file in self.central if file.standing.is_main]
        if any(map(uses_the_stack, main)):
            return main
        on_the_stack = [file for file in self.central if uses_the_stack(file)] or self.central
        most = max((file.standing.weight for file in on_the_stack), default=0)
        return [file for file in self.central if file.standing.weight >= most]

    @cached_property
    def mentions(self) -> list[Mention]:
        """Those of the leading files and the descriptions: the most trusted, then the commonest."""
        sources = (*self.survey.descriptions, *(file.source for file in self.leading))
        found = [_of_tensorflow(each) for source in sources for each in source.mentions]
        counts = Counter((each.subject, each.value) for each in found)
        return sorted(found, key=lambda m: (_TRUST.index(m.kind), -counts[m.subject, m.value]))

    def stating(self, subject: str) -> list[Mention]:
        """The mentions of it that give a version or a value."""
        return [each for each in self.mentions if each.subject == subject and each.value]

    @cached_property
    def day(self) -> Day | None:
        """When the code was last known to run: a notebook's own record, or else git's."""
        ran = [(file.source.ran_on, file.path) for file in self.leading if file.source.ran_on]
        if ran and len(ran) > len(self.leading) / 2:
            return Day(*max(ran), f"last ran on {max(ran)[0]}")
        changed = [
            day
            for root in dict.fromkeys(file.root for file in self.leading)
            if (day := last_change(root, [f.path for f in self.leading if f.root == root]))
        ]
        if not changed:
            return None
        return Day(max(changed), "git", f"last saw the code change on {max(changed)}")

    @cached_property
    def colab(self) -> tuple[ColabRuntime, Day] | None:
        notebooks = [file for file in self.leading if file.source.is_from_colab]
        if len(notebooks) <= len(self.leading) / 2 or not self.day:
            return None
        runtime, why = colab_on(self.day.day), f"is from Colab, which had it on {self.day.day}"
        return (runtime, Day(self.day.day, notebooks[0].path, why)) if runtime else None

    @cached_property
    def uses(self) -> dict[Use, list[Site]]:
        """Where each name or sign is used. Lines are kept in the sites alone."""
        found: dict[tuple[str, str, tuple[str, ...]], list[Site]] = {}
        for file in self.survey.code:
            # A notebook's cells may each repeat a use.
            once = {(use.name, use.sign, use.candidates): (use, at) for use, at in file.uses[::-1]}
            for key, (use, place) in once.items():
                site = Site(file.path, str(place), file.standing, use.at_once)
                found.setdefault(key, []).append(site)
        uses = {Use(n, sign=s, candidates=c): sites for (n, s, c), sites in found.items()}
        misleading = names.misleading_signs(uses)
        return {use: sites for use, sites in uses.items() if use.sign not in misleading}

    def uses_of(self, libraries: Sequence[str]) -> Iterator[tuple[Use, list[Site]]]:
        return (pair for pair in self.uses.items() if names.library_of(pair[0]) in libraries)


def uses_the_stack(file: CodeFile) -> bool:
    return any(imported.top in STACK_MODULES for imported, _ in file.imports)


def _of_tensorflow(mention: Mention) -> Mention:
    """tensorflow-gpu and the like all state TensorFlow's version."""
    if mention.subject in package_facts().tensorflows:
        return replace(mention, subject="tensorflow")
    return mention
