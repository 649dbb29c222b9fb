"""`envgen init`: a target from a few questions."""

from __future__ import annotations

import re
import sys
from pathlib import Path

from envgen.api import DEFAULT_BUNDLE
from envgen.base.folders import user_path
from envgen.base.wording import listing, quoted
from envgen.cli import options, views
from envgen.cli.output import Console, command, say, show_error, show_json
from envgen.errors import InputError
from envgen.target.options import LISTS, Target
from envgen.target.spec import validate_target
from envgen.target.values import validate

# Each key's question, and what separates several answers.
_QUESTIONS = {
    "gpu": ("Which GPU? Put ; between several, or write none.", ";"),
    "os": ("Which system: windows, wsl, linux or macos?", ";"),
    "for": ("Used from: python, jupyter, spyder, r-keras, r-keras3, dotnet?", r"[,;\s]+"),
    "add": ("Other packages, such as pandas? Enter for none.", r"[,;]?\s+|,(?=[A-Za-z])"),
}
_NEEDS_QUESTION = (
    "Does the project need certain versions, such as Keras 2, TensorFlow 2.15 or Python 3.10, "
    "or those of a year, such as from 2021? Enter for the newest that fit."
)
_NEED_KEYS = {
    "keras": "keras",
    "tensorflow": "tensorflow",
    "tf": "tensorflow",
    "python": "python",
    "from": "as-of",
}
_NEED = re.compile(rf"({'|'.join(_NEED_KEYS)}) *=* *(\d[\d.-]*\d|\d)")


def init(
    out: options.Out = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Answer a few questions to write envgen.yml.

    \b
    Examples:
      envgen init
    """
    from envgen.commands.init import project_lists, start_bundle, suggestions

    bundle = user_path(out or DEFAULT_BUNDLE)
    offered = suggestions(bundle).declared()
    answers = {}
    for key in _QUESTIONS:
        offer = offered.get(key, ())
        answer = _ask(key, "; ".join(offer) if isinstance(offer, tuple) else str(offer))
        answers[key] = answer if key in LISTS else answer[0]
    lists = listing(map(str, project_lists(Path(), Target.from_keys(answers))))
    adopted = [Path()] if lists and _agrees(f"Take its packages from {lists} too?") else []
    target = Target.from_keys(answers).updated(_project_needs())
    plans = [plan.summary for plan in start_bundle(target, adopted, bundle, Console())]
    if as_json:
        show_json({"targets": [summary.to_json() for summary in plans]})
        return
    say()
    views.show_plan(plans, bundle)
    say()
    where = f" --out {quoted(out)}" if out else ""
    command(f"Wrote {bundle / 'envgen.yml'}. Next:", f"envgen make{where}")


def _answer(question: str, offer: str = "") -> str | None:
    """None when the input has ended."""
    say(question, error=True)
    print(f"[{offer}] > " if offer else "> ", end="", file=sys.stderr, flush=True)
    line = sys.stdin.readline() if sys.stdin else ""
    return (line.strip() or offer) if line else None


def _agrees(question: str) -> bool:
    """A script that answers only the first questions has agreed to nothing."""
    while answer := _answer(question, "yes"):
        if answer.lower() in ("y", "yes", "n", "no"):
            return answer.lower().startswith("y")
        say("Answer yes or no.", error=True)
    return False


def _project_needs() -> Target:
    while answer := _answer(_NEEDS_QUESTION):
        if answer.lower() in ("n", "no", "none"):
            break
        try:
            if unread := _NEED.sub("", answer.lower()).replace("and", "").strip(" ,;"):
                raise InputError(f"{unread!r} was not understood", hint="write, say, Keras 2")
            keys = {_NEED_KEYS[word]: value for word, value in _NEED.findall(answer.lower())}
            validate_target(target := Target.from_keys(keys))
        except InputError as error:
            show_error(error)
        else:
            return target
    return Target()


def _ask(key: str, offer: str) -> list[str]:
    question, separator = _QUESTIONS[key]
    while True:
        line = _answer(question, offer)
        if line is None:
            raise InputError("the questions were not answered", hint="use `envgen make --gpu NAME`")
        parts = re.split(separator, line)
        answer = [part.strip() for part in parts if part.strip()]
        try:
            for part in answer:
                validate(key, part)
        except InputError as error:
            show_error(error)
            continue
        if answer or key == "add":
            return answer
