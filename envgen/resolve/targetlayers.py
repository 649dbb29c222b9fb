"""The target that a project is fitted to: what lies below its keys, and what lies above them."""

from __future__ import annotations

from dataclasses import dataclass, replace

from envgen.target.formats import Format
from envgen.target.options import Target
from envgen.target.spec import Spec, parse_target


@dataclass(frozen=True)
class TargetLayers:
    # What envgen.yml holds already, which the project overrides, and what overrides the project.
    saved: Target
    given: Target
    label: str | None
    format: Format

    def spec(self, adopted: Target) -> Spec:
        target = self.saved.updated(adopted).updated(self.given)
        # --with-r may be waiting for the project's files to say which R package they use.
        if not any(each.startswith("r") for each in target.front_ends):
            target = replace(target, with_r=None)
        return parse_target(target, self.label, self.format)
