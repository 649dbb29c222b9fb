"""What uv's messages mean. Nothing else reads them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from envgen.base import process
from envgen.base.network import Network
from envgen.errors import NETWORK_HINT, ToolError, redact
from envgen.index.client import is_login_page
from envgen.solve.failures import (
    OFFLINE_HINT,
    Unsatisfiable,
    conflict_in,
    disk_failure,
    login_failure,
    network_cause,
)

_REFUSED_LOGIN = re.compile(r"401 Unauthorized|403 Forbidden|valid authentication")
_DAMAGED = re.compile(
    r"(?i)read from zip file|invalid zip|failed to extract archive|hash mismatch|hashes from the"
)
_NO_NETWORK = re.compile(r"network (was|is) disabled|connectivity is disabled")
_NAMED = re.compile(
    r"(?:structure of|Failed to [a-z ]+?|mismatch for|Building wheel for) `?([\w.-]+)"
)
_BUILD = re.compile(
    r"(?:Failed to build|Failed to download and build|Failed building wheel for) `?([\w.-]+)"
)
_ABSENT = re.compile(r"there (?:are no versions|is no version) of ([\w.-]+)")


_VERSIONS = r"((?:[=<>!~]=?=?[\w.*+!]*[\w*],? ?)*)"
_UNBUILT = re.compile(
    rf"(?:all versions of )?([\w.-]+){_VERSIONS} ?ha(?:s|ve) no (?:usable wheels|wheels with a)"
    rf"|Wheels are required for `([\w.-]+)`"
)
_LACKS_RELEASES = re.compile(r"available|no versions? of|exclude-newer|upload date|wheels")
_MALFORMED = re.compile(r"([\w.-]+==[\w.+!]+) has (?:invalid|inconsistent) metadata")
_ABOUT_PYTHON = re.compile(
    r"Python (?:ABI|implementation|version) tag|depends on Python|requires Python"
)
_WANTED = r"[\w.-]*\w(?:\[[\w,-]+\])?(?:,? ?[=<>!~]=?=?[\w.*+!]*[\w*])*"
_GISTS = {
    rf"({_WANTED}) was not found in the": "The package index has no package called {}.",
    rf"there (?:are no versions|is no version) of ({_WANTED})": "The package index has no {}.",
    rf"({_WANTED}) ha(?:s|ve) no (?:usable wheels|wheels with a)": (
        "{} has no ready-made build for this system and Python."
    ),
    rf"({_WANTED})(?:{{[^}}]*}})? (?:depends? on|requires?) ({_WANTED})": "{} needs {}.",
    rf"({_WANTED}) was yanked": "{} was withdrawn by its authors.",
    rf"({_WANTED}) has (?:invalid|inconsistent) metadata": "{} does not say what it needs.",
    rf"Failed to build `({_WANTED})": "{} comes only as source code, which did not build.",
    rf"you require ({_WANTED}(?: and (?!you\b){_WANTED}(?=,))?)": "This environment needs {}.",
}


def missing_extras(result: process.Result) -> dict[str, str]:
    """The extra that each package was asked for and does not have."""
    found = re.findall(
        r"`([\w.-]+)==\S+` does not have an extra named `([\w.-]+)`", _said(result)[0]
    )
    return dict(found)


def solve_failure(result: process.Result, asked: Iterable[str], network: Network) -> Exception:
    text, lines = _said(result)
    if known := _known_failure(result, network):
        return known
    if "No solution found" not in text and "Failed to build" not in text:
        return ToolError(
            "cannot read the package index",
            details=network_cause(text),
            solver_text=lines[:8],
            hint=NETWORK_HINT,
        )
    explanation = [line for line in lines if not line.startswith(("No solution", "hint:"))]
    missing = "not found in the" in text
    conflict = conflict_in(explanation, _gist(" ".join(explanation)), asked, missing=missing)
    unbuilt = [
        (name + versions.strip(" ,")) or alone for name, versions, alone in _UNBUILT.findall(text)
    ]
    return Unsatisfiable(
        replace(
            conflict,
            kind="python"
            if _ABOUT_PYTHON.search(text) and conflict.kind == "versions"
            else conflict.kind,
            undated="missing an upload date" in text,
            may_be_dated=bool(_LACKS_RELEASES.search(text)),
            unbuilt=tuple(dict.fromkeys(each.replace(" ", "") for each in unbuilt)),
            malformed=tuple(dict.fromkeys(_MALFORMED.findall(text))),
            failed_builds=tuple(re.findall(r"Failed to build `([\w.-]+)==([\w.!+]+)`", text)),
        )
    )


def _gist(text: str) -> Iterator[str]:
    """The facts in uv's proof, without its reasoning."""
    facts = re.sub(r"we (?:can conclude|know from \(\d+\)) that .*?\.(?: |$)", " ", text)
    for pattern, sentence in _GISTS.items():
        found = [m.groups() for m in re.finditer(pattern, facts) if m[1] != "you"]
        # A long proof goes through a package's releases one by one.
        for groups in found[:1] + found[1:][-1:]:
            # That a bare name was asked for explains nothing.
            if "you require" not in pattern or re.search("[=<>]", groups[0]):
                yield sentence.format(*groups)


def is_too_strict(result: process.Result) -> bool:
    """uv built an old package and then refused its metadata, which a pip of its day accepts."""
    return "Failed to parse metadata from built wheel" in _said(result)[0]


def install_failure(result: process.Result, network: Network, *, own_words: bool) -> ToolError:
    """Without `own_words`, the result is that of a second, offline try."""
    text, _ = _said(result)
    if not own_words and _NO_NETWORK.search(text):
        return ToolError("cannot install the pip packages", hint=NETWORK_HINT)
    built = _BUILD.search(text)
    ran = re.search(r"build backend|setup\.py|Failed building wheel|built wheel", text)
    if built and (ran or not (network_cause(text) or _known_failure(result, network))):
        return _known_failure(result, network, in_build=True) or ToolError(
            f"cannot install {built[1]}: it comes only as source code, which did not build here",
            details=result.tail(),
            hint="install the compiler or library that it asks for above, or take a ready-made "
            f"one: put another version, or conda:{built[1]}, under add: in envgen.yml",
        )
    return tool_failure("cannot install the pip packages", result, network)


def tool_failure(message: str, result: process.Result, network: Network) -> ToolError:
    gone = "No solution found" in result.stderr
    hint = "your package index no longer has a locked file: `envgen update` takes others"
    return _known_failure(result, network) or ToolError(
        message,
        details=network_cause(_said(result)[0]),
        solver_text=result.tail(),
        hint=hint if gone else NETWORK_HINT,
    )


def _known_failure(
    result: process.Result, network: Network, in_build: bool = False
) -> ToolError | None:
    text, lines = _said(result)
    if full := disk_failure(result.code, text, "uv's cache", "UV_CACHE_DIR", lines, in_build):
        return full
    if in_build:
        return None
    if network.offline and _NO_NETWORK.search(text):
        return ToolError(
            "cannot choose the versions offline", solver_text=lines[1:4], hint=OFFLINE_HINT
        )
    if _REFUSED_LOGIN.search(text):
        hint = "check the user name and password in your pip or uv settings"
        return ToolError(
            "the package index refused access",
            details=network_cause(text),
            solver_text=lines[-2:],
            hint=hint,
        )
    if _DAMAGED.search(text) and not re.search(r"(?i)timed? ?out|connection|response body", text):
        named = _NAMED.search(text)
        return ToolError(
            f"the package index serves a damaged file for {named[1] if named else 'a package'}",
            solver_text=lines[:8],
            hint="run it again; if it stays, tell the index's administrator, or use another index",
        )
    if (absent := _ABSENT.search(text)) and is_login_page(absent[1], network):
        return login_failure("the package index", "your pip or uv settings")
    return None


def _said(result: process.Result) -> tuple[str, list[str]]:
    """All of it on one line, and its lines from the error on."""
    text = redact(result.stderr)
    lines = [line.strip() for line in text[max(text.find("error:"), 0) :].splitlines()]
    return " ".join(text.split()), [re.sub(r"^(error|cause): ", "", x) for x in lines if x]
