"""What uv's messages mean. Nothing else reads them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from envgen.base import process
from envgen.base.network import Network
from envgen.base.networkfaults import OFFLINE_HINT, PIP_LOGIN_HINT, network_cause, network_failure
from envgen.errors import NETWORK_HINT, InputError, ToolError, redact
from envgen.solve.failures import Unsatisfiable, conflict_in, disk_failure

_REFUSED_LOGIN = re.compile(r"401 Unauthorized|403 Forbidden|valid authentication")
_DAMAGED = re.compile(
    r"(?i)read from zip file|invalid zip|failed to extract archive|hash mismatch|hashes from the"
)
_UNWRITTEN = re.compile(r"failed to (?:write to|create) (?:file|directory) `.*\(os error \d")
_NO_NETWORK = re.compile(r"network (was|is) disabled|connectivity is disabled")
_NAMED = re.compile(
    r"(?:structure of|Failed to [a-z ]+?|mismatch for|Building wheel for) `?([\w.-]+)"
)
_BUILD = re.compile(
    r"(?:Failed to build|Failed to download and build|Failed building wheel for) `?([\w.-]+)"
)
_ABSENT = re.compile(
    r"there (?:are no versions|is no version) of ([\w.-]*\w)|([\w.-]+) was not found in the"
)
# Where a package's name stands in a proof: before a version or a verb, or after one.
_MENTIONED = re.compile(
    r"([\w.-]*\w)(?:\[[\w,-]+\])?(?:\{[^}]*\})?(?:[=<>!~]=?=?\d| depends? on| was | ha(?:s|ve) )"
    r"|(?<=depends on )([\w.-]*\w)|(?<=depend on )([\w.-]*\w)|(?<=you require )([\w.-]*\w)"
    r"|(?<=versions of )([\w.-]*\w)"
)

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
    if addressed := re.search(r"URL dependencies must be expressed.*?`([\w.-]+ @ [^`]+)`", text):
        return InputError(
            f"a package needs {addressed[1]}, which is on no index",
            solver_text=lines[:8],
            hint=f'if you trust that address: envgen add "{addressed[1]}"',
        )
    if "No solution found" not in text:
        return network_failure("cannot read the package index", _cause(text), network, lines[:8])
    explanation = [line for line in lines if not line.startswith(("No solution", "hint:"))]
    missing = "not found in the" in text
    proof = " ".join(explanation)
    conflict = conflict_in(explanation, _gist(proof), asked, missing=missing)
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
            absent=_names(_ABSENT, proof),
            mentions=tuple(sorted({*conflict.involves, *_names(_MENTIONED, proof)})),
        )
    )


def _names(pattern: re.Pattern[str], proof: str) -> tuple[str, ...]:
    found = {"".join(match.groups("")) for match in pattern.finditer(proof)}
    return tuple(sorted(name for name in found if re.fullmatch("[a-z][a-z0-9-]*", name)))


def _cause(text: str) -> str:
    """Without the warnings before it, which may name other addresses."""
    return text[max(text.find("error:"), 0) :]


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
    text = _cause(_said(result)[0])
    if known := _known_failure(result, network):
        return known
    if "No solution found" not in text:
        return network_failure(message, text, network, result.tail())
    return ToolError(
        message,
        details=[
            f"None of your package indexes has the locked {n}." for n in _names(_ABSENT, text)
        ],
        solver_text=result.tail(),
        hint="if it is private, name its index in PIP_EXTRA_INDEX_URL; "
        "if it was withdrawn, `envgen update` takes another",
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
        message = "the package index refused access"
        return network_failure(message, _cause(text), network, lines[-2:], PIP_LOGIN_HINT)
    package = named[1] if (named := _NAMED.search(text)) else "a package"
    if _UNWRITTEN.search(text):
        return ToolError(
            f"this machine could not store the files of {package}",
            details=lines[-1:],
            solver_text=lines[:8],
            hint="run it again; if it stays, point UV_CACHE_DIR at a short path on a "
            "local disk, or ask whether a virus scanner blocks that file",
        )
    if _DAMAGED.search(text) and not re.search(r"(?i)timed? ?out|connection|response body", text):
        return ToolError(
            f"the package index serves a damaged file for {package}",
            solver_text=lines[:8],
            hint="run it again; if it stays, tell the index's administrator, or use another index",
        )
    return None


def _said(result: process.Result) -> tuple[str, list[str]]:
    """All of it on one line, and its lines from the error on."""
    text = redact(result.stderr)
    lines = [line.strip() for line in text[max(text.find("error:"), 0) :].splitlines()]
    return " ".join(text.split()), [re.sub(r"^(error|cause): ", "", x) for x in lines if x]
