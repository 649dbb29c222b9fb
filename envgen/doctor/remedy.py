"""The `envgen make` command for a setup. The chooser has accepted each one that is shown."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from packaging.requirements import InvalidRequirement, Requirement

from envgen.base.versions import at_least
from envgen.base.wording import listing
from envgen.catalog.load import load_catalog
from envgen.choose.packages import known_demands
from envgen.choose.plans import plan_targets
from envgen.doctor.needs import Needs, Remedy, as_typed
from envgen.doctor.project import amendment
from envgen.doctor.setup import Setup
from envgen.doctor.signatures import typical_gpu
from envgen.errors import InputError, NoFitError
from envgen.findings import Cure
from envgen.hardware.catalog import sm_name
from envgen.hardware.gpu import APPLE_SILICON, Gpu
from envgen.model.plan import Plan
from envgen.target.dependency import parse_dependency
from envgen.target.options import Target
from envgen.target.spec import parse_target

CARD_PLACEHOLDER = "<your card>"
# What bash, cmd and PowerShell all take literally inside double quotes.
_QUOTABLE = re.compile(r"[A-Za-z0-9][\w ()./+-]*", re.ASCII)
# Given up in this order until something fits.
_CONCESSIONS = ((), ("python",), ("tensorflow",), ("driver",), ("keras",), ("for",), ("glibc",))
_CPU = ["none"]
NO_NEEDS = Needs()

Options = Mapping[str, str]


@lru_cache(maxsize=64)
def remedy(setup: Setup, needs: Needs = NO_NEEDS) -> Remedy:
    if setup.project:
        return amendment(setup.project, needs)
    cards = [_card_name(gpu) for gpu in setup.gpus]
    if not cards and setup.os == "macos":
        cards = [APPLE_SILICON]
    wanted = replace(setup, add=tuple(dict.fromkeys((*setup.add, *needs.add))))
    is_particular = needs.tensorflows or wanted.add
    for own in [_CPU] if setup.on_cpu else [cards, _CPU] if is_particular else [cards]:
        for options in _attempts(wanted, own, needs):
            add = _packages(wanted, options, needs)
            if plan := _plan(own, options, add):
                options = _without_idle_limits(own, options, add, plan)
                return _command(own, options, add, setup).after(
                    _outcome(wanted, own, options, plan, needs)
                )
    if setup.add:
        fewer = remedy(replace(setup, add=()), needs)
        return fewer.after(f"Nothing that fits also has {listing(setup.add)}.")
    return Remedy(
        f"No GPU build of TensorFlow that envgen knows runs on {listing(cards)} with this system: "
        "use the CPU or another card."
    )


def _packages(setup: Setup, options: Options, needs: Needs) -> list[str]:
    keeps = "tensorflow" in options and not needs.tensorflows and "tf-keras" not in needs.pin
    pins = [needs.pin] if needs.pin and keeps else []
    pinned = {parse_dependency(text).name for text in pins}
    return [*(text for text in setup.add if parse_dependency(text).name not in pinned), *pins]


def is_requirement(text: str) -> bool:
    """It may come from a log, and goes into a command."""
    try:
        Requirement(text)
    except InvalidRequirement:
        return False
    return re.fullmatch(r"[\w.,<>=~*-]+", text, re.ASCII) is not None


def _card_name(gpu: Gpu) -> str:
    """The catalogue's name, never the log's."""
    if _QUOTABLE.fullmatch(gpu.name) or gpu.compute_capability is None:
        return gpu.name
    return sm_name(gpu.compute_capability)


def _attempts(setup: Setup, cards: list[str], needs: Needs) -> Iterator[Options]:
    # Whether the user's TensorFlow can stay depends on the card.
    tensorflow = setup.tensorflow if cards and not needs.tensorflows else None
    wishes = {
        "backend": setup.backend,
        "glibc": setup.glibc,
        # An old Python alone would hold TensorFlow back for no reason.
        "python": setup.python if tensorflow else None,
        "tensorflow": tensorflow,
        "keras": None if needs.tensorflows else setup.keras,
        "driver": setup.driver if cards != _CPU else None,
        "for": setup.front_end,
    }
    fallback = {"windows": "wsl", None: "linux"}.get(setup.os)
    # With no system known, a version that Windows lacks is better than another that it has.
    systems = [setup.os, *([fallback] if fallback else [])]
    wanted = [{"tensorflow": version} for version in needs.tensorflows] or [{}]
    if cards and cards != _CPU and any(v.startswith("1.") for v in needs.tensorflows):
        wanted.append({"tensorflow-api": "1"})
    pairs = [(system, version) for system in systems for version in wanted]
    if setup.os is None:
        pairs = sorted(pairs, key=lambda pair: pair[1] != pairs[0][1])
    for system, version in pairs:
        options = {key: value for key, value in {"os": system, **wishes}.items() if value}
        needed = {**version, **dict(needs.keys)}
        if "backend" in needed:
            options = {k: v for k, v in options.items() if k not in ("tensorflow", "keras")}
        machine: Options = {key: options[key] for key in ("os", "driver") if key in options}
        # A driver that nothing runs on must change, and is no reason to give up the rest.
        if "driver" in machine and not _plan(cards, machine):
            del options["driver"]
        for given_up in _CONCESSIONS:
            options = {key: value for key, value in options.items() if key not in given_up}
            yield options | needed


def _plan(cards: list[str], options: Options, add: Sequence[str] = ()) -> Plan | None:
    """With no system named, the command must suit either of the usual two."""
    systems = [options["os"]] if "os" in options else ["windows", "linux"]
    target = {**options, "gpu": cards or [typical_gpu()], "add": add}
    try:
        specs = [parse_target(Target.from_keys({**target, "os": system})) for system in systems]
        specs = [replace(spec, demands=tuple(known_demands(spec))) for spec in specs]
        return plan_targets(specs, load_catalog(), same_tensorflow=False)[-1]
    except (InputError, NoFitError):
        return None


def _without_idle_limits(
    cards: list[str], options: Options, add: Sequence[str], plan: Plan
) -> Options:
    """A driver or C library that changes nothing would only hold back later updates."""
    for key in options.keys() & {"driver", "glibc"}:
        fewer = {name: value for name, value in options.items() if name != key}
        other = _plan(cards, fewer, add)
        is_older = key == "glibc" and other and not at_least(options[key], other.spec.glibc or "0")
        if other and other.stack.id == plan.stack.id and not is_older:
            options = fewer
    return options


def _outcome(setup: Setup, cards: list[str], options: Options, plan: Plan, needs: Needs) -> str:
    sentences = list(_about_the_machine(setup, cards, options))
    if not cards and (needs.tensorflows or setup.add) and plan.rejected:
        sentences.append("If your card is too new for that TensorFlow, none still works.")
    if cards and "os" in options:
        sentences += _about_the_result(setup, options, plan)
    if setup.front_end and "for" not in options:
        sentences.append(f"Nothing that fits also serves {setup.front_end}.")
    is_open = not {"tensorflow", "backend"} & options.keys()
    if not needs.tensorflows and is_open:
        sentences.append(_about_the_version(setup, cards))
    return " ".join([*filter(None, sentences), "Run this, then `envgen install`:"])


def _about_the_machine(setup: Setup, cards: list[str], options: Options) -> Iterator[str]:
    if setup.os and options["os"] != setup.os:
        yield "Nothing that would do runs on native Windows, so this is for WSL2."
    if cards == _CPU and not setup.on_cpu:
        yield "Nothing that would do can use this card, so this is for the CPU."
    if not cards:
        yield "Put in your card's name, or none, or leave --gpu out on the machine itself."
    if "os" not in options:
        yield "Add --os if it is for another machine."


def _about_the_result(setup: Setup, options: Options, plan: Plan) -> Iterator[str]:
    runtime, driver = plan.stack.runtime, plan.choice.min_driver
    api = "TensorFlow 1's API on " if "tensorflow-api" in options else ""
    cuda = f" with CUDA {runtime.cuda}" if runtime else ""
    by_hand = ", which you install yourself" if plan.stack.cuda_from == "system" else ""
    may_move = (setup.add or setup.adopted) and not {"tensorflow", "tensorflow-api"} & {*options}
    unless = ", unless a package needs another" if may_move else ""
    yield f"It gives {api}{plan.stack.title}{cuda}{by_hand}{unless}."
    if driver and setup.driver and not at_least(setup.driver, driver):
        yield f"That needs driver {driver} or later."


def _about_the_version(setup: Setup, cards: list[str]) -> str:
    if setup.tensorflow and not cards:
        return f"Add --tensorflow {setup.tensorflow} if you need that version."
    if setup.tensorflow:
        what = "this machine and these packages" if setup.add else "this machine"
        return f"TensorFlow {setup.tensorflow} does not fit {what}."
    return "" if setup.add else "Add --tensorflow if your code needs a certain version."


def _command(cards: list[str], options: Options, add: Sequence[str], setup: Setup) -> Remedy:
    changes = [*(("gpu", card) for card in cards), *options.items()]
    changes += [("from", setup.adopted)] if setup.adopted else []
    changes += [("add", text) for text in add]
    # With no --gpu, `envgen make` takes the cards of the machine that runs it.
    shown = changes if cards else [("gpu", CARD_PLACEHOLDER), *changes]
    return Remedy(f"envgen make {' '.join(as_typed(shown))}", Cure(tuple(changes)))
