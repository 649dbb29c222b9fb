"""`--from` again: tell what an earlier run wrote to envgen.yml from what the user did."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from envgen.bundle.adopted import Adopted, located
from envgen.project.adoption import Adoption
from envgen.target.options import Target

# What a project's files can set, and the user may have set otherwise since.
_SHARED_KEYS = ("tensorflow", "keras", "python", "name")


@dataclass(frozen=True)
class Earlier:
    """What earlier adoptions wrote to one target, and envgen.yml still holds."""

    # The adoptions of these same files, which the new one takes the place of.
    replaced: tuple[Adopted, ...] = ()
    # What they wrote. It goes, unless the new one writes it again.
    written: Target = field(default_factory=Target)
    # The entries of `add:` that came from other files.
    from_others: tuple[str, ...] = ()
    # The keys that the user has set since.
    overruled: Target = field(default_factory=Target)
    is_unchanged: bool = False

    def removed_from(self, saved: Target) -> Target:
        kept = {k: v for k, v in saved.declared().items() if k not in self.written.declared()}
        add = [text for text in saved.add if text not in self.written.add]
        return replace(Target.from_keys(kept), add=add)

    def carried_into(self, adoption: Adoption) -> Adoption:
        """Keep what was worked out last time, since a bundle that exists is not dated anew."""
        old, new = self.written.declared(), adoption.keys.declared()
        if self.is_unchanged:
            carried = old.keys() - {"add", "indexes"}
        else:
            is_same_stack = new.get("tensorflow") in (None, old.get("tensorflow"))
            carried = {"as-of"} & old.keys() if is_same_stack else set()
        return replace(adoption, keys=Target.from_keys({**{k: old[k] for k in carried}, **new}))


def earlier(now: Adopted, recorded: Sequence[Adopted], saved: Target) -> Earlier:
    """`now` has only its paths and options yet."""
    own = [each for each in recorded if each.target == now.target]
    same = [e for e in own if {*e.given} & {*now.given} or e.files.keys() & now.files.keys()]
    keys = as_json(saved)
    written = {k: v for each in same for k, v in each.keys.items() if keys.get(k) == v}
    add = [text for each in same for text in each.add if text in saved.add]
    by_hand = {
        k for k in _SHARED_KEYS if k in keys and not any(e.keys.get(k) == keys[k] for e in own)
    }
    return Earlier(
        replaced=tuple(same),
        written=Target.from_keys({**written, "add": add}),
        from_others=tuple(text for each in own if each not in same for text in each.add),
        overruled=Target.from_keys({key: keys[key] for key in by_hand} if same else {}),
        is_unchanged=[replace(each, add=(), keys={}, uses=()) for each in same] == [now],
    )


def described(
    bundle: Path, label: str | None, given: Sequence[Path], read: Sequence[Path]
) -> Adopted:
    paths, files = located(bundle, given, read)
    return Adopted(label, paths, files)


def as_json(target: Target) -> dict[str, Any]:
    """Its keys but `add`, as a bundle's record holds them."""
    return dict(json.loads(json.dumps(replace(target, add=()).declared())))
