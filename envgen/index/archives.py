"""Read a wheel or a source archive without running any of it."""

from __future__ import annotations

import contextlib
import hashlib
import io
import json
import re
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from email.parser import HeaderParser
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from envgen.base.folders import cache_folder
from envgen.base.network import Network
from envgen.index.client import fetch
from envgen.index.releases import File
from envgen.pycode.imports import imported_at_once

# A wheel keeps its metadata and its table of contents at its end.
_TAIL_BYTES = 512 * 1024
_LARGEST = 40 * 2**20
_UNREADABLE = (OSError, ValueError, EOFError, KeyError, zipfile.BadZipFile, tarfile.TarError)
_EXTRA = r"[A-Za-z0-9](?:[\w.-]*[A-Za-z0-9])?"
_FRAMEWORK = r"(?:tensorflow|keras|tf_keras)(?:_\w+)?\b"
# What authors have on their own machines, and so forget to declare: each module's package.
OFTEN_UNDECLARED = {
    "matplotlib": "matplotlib",
    "pandas": "pandas",
    "PIL": "pillow",
    "scipy": "scipy",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "tqdm": "tqdm",
    "yaml": "pyyaml",
}
_SIGNS = {
    "framework": rf"(?m)^\s*(?:import|from) {_FRAMEWORK}",
    "pkg_resources": r"(?m)^(?:import|from) pkg_resources\b",
    "pyparsing": r"(?m)^(?:import|from) pyparsing\b",
    "six": r"(?m)^(?:import|from) six\b",
    "numpy_1.24": r"(?m)^[^#\n]*\bnp\.(?:bool|int|float|object)\b(?!`)",
    "numpy_2": r"(?m)^[^#\n]*\bnp\.(?:float_|string_|unicode_|Inf|NaN|product|alltrue)\b(?!`)",
    "keras_2": r"\btf_keras\b|TF_USE_LEGACY_KERAS|"
    r"\bkeras\.(?:engine|optimizers\.legacy|__internal__"
    r"|layers\.experimental|utils\.(?:np|generic|layer|conv|data)_utils|wrappers)\b"
    r"|(?<![\w.])K\.(?:int_shape|mean|sum|cast|dot|reshape|shape|square)\(",
    "plain_keras": r"(?m)^\s*(?:import|from) keras"
    r"(?:\s|(?:\.src)?\.(?:backend|engine|layers|models|optimizers)\b)",
    "tf_keras": r"\btf_keras\b|TF_USE_LEGACY_KERAS",
    "keras_3": r"\bkeras\.ops\b|from keras import (?:\w+, )*ops\b",
}


@dataclass(frozen=True)
class Metadata:
    # Repaired where old tools let through what today's do not.
    requires: tuple[str, ...]
    extras: tuple[str, ...]
    requires_python: str
    mentions_framework: bool


def read_metadata(file: File, network: Network) -> Metadata | None:
    if found := _once(file, "metadata", network, _metadata):
        requires, extras, python, mentions = found
        return Metadata(tuple(requires), tuple(extras), python, mentions)
    return None


def read_signs(file: File, network: Network) -> dict[str, float]:
    """The share of its modules that show each sign. Empty when it cannot be read."""
    return dict(_once(file, "signs", network, _signs) or {}) if file.size < _LARGEST else {}


def _once(file: File, what: str, network: Network, read: Callable[[File, Network], Any]) -> Any:
    """A file with a given hash never changes, so what was read from it is kept."""
    rules = f"{_SIGNS}{_EXTRA}{OFTEN_UNDECLARED}"
    key = hashlib.sha256(f"{file.sha256}{file.name}{rules}".encode()).hexdigest()[:32]
    kept = cache_folder("archives") / f"{key}.{what}"
    with contextlib.suppress(OSError, ValueError):
        return json.loads(kept.read_bytes())
    try:
        found = None if network.offline else read(file, network)
    except _UNREADABLE:
        return None
    if found and file.sha256:
        with contextlib.suppress(OSError):
            kept.write_text(json.dumps(found))
    return found


def _members(
    file: File, network: Network, wanted: str, tail: bool = False
) -> Iterator[tuple[str, str]]:
    headers = {"Range": f"bytes=-{_TAIL_BYTES}"} if tail else {}
    data = io.BytesIO(fetch(file.url, network, headers) or b"")
    if file.name.endswith((".whl", ".zip")):
        with zipfile.ZipFile(data) as archive:
            for entry in archive.infolist():
                if re.search(wanted, entry.filename) and entry.file_size < _LARGEST:
                    yield entry.filename, archive.read(entry).decode(errors="replace")
        return
    with tarfile.open(fileobj=data) as tar:
        for member in tar:
            if re.search(wanted, member.name) and member.isfile() and member.size < _LARGEST:
                content = tar.extractfile(member)
                yield member.name, content.read().decode(errors="replace") if content else ""


def _metadata(file: File, network: Network) -> list[Any] | None:
    wanted = (
        r"^[^/]+\.dist-info/METADATA$" if file.is_wheel else r"PKG-INFO$|egg-info/requires.txt$"
    )
    try:
        texts = dict(_members(file, network, wanted, tail=file.is_wheel))
    except _UNREADABLE:
        if not file.is_wheel or file.size > _LARGEST:
            raise
        texts = dict(_members(file, network, wanted))
    shortest = sorted(texts, key=len)
    about = next((texts[name] for name in shortest if not name.endswith(".txt")), None)
    if about is None:
        return None
    fields = HeaderParser().parsestr(about)
    requires, extras = fields.get_all("Requires-Dist", []), fields.get_all("Provides-Extra", [])
    listed = next((texts[name] for name in shortest if name.endswith(".txt")), "")
    if not requires and listed:
        requires = list(_egg_requirements(listed))
        extras = re.findall(r"(?m)^\[([\w.-]+)", listed)
    repaired = [text for text in map(_repaired, requires) if text]
    mentions = bool(re.search(r"(?i)tensorflow|keras", about))
    extras = [extra for extra in extras if re.fullmatch(_EXTRA, extra)]
    return [repaired, extras, fields.get("Requires-Python", ""), mentions]


def _egg_requirements(text: str) -> Iterator[str]:
    """setuptools' own list, in which [extra:marker] heads a section."""
    condition = ""
    for line in filter(None, map(str.strip, text.splitlines())):
        if line.startswith("["):
            extra, _, marker = line.strip("[]").partition(":")
            parts = [f"({marker})"] * bool(marker) + [f'extra == "{extra}"'] * bool(extra)
            condition = f"; {' and '.join(parts)}" if parts else ""
        else:
            yield line + condition


def _repaired(text: str) -> str | None:
    """pytz>=2011k becomes pytz>=2011, and what is past saving loses its version."""
    wanted, semicolon, marker = text.partition(";")
    if not all(re.fullmatch(_EXTRA, e) for e in re.findall("extra *== *[\"']([^\"']*)", marker)):
        return None
    shortened = re.sub(r"(\d)(?:\.\*|\.|[a-z]+)(?=\s*(?:[,)]|$))", r"\1", wanted)
    name = re.match(r"[\w.-]*", wanted.strip())
    for attempt in (wanted, shortened, name[0] if name else ""):
        with contextlib.suppress(InvalidRequirement):
            if not (requirement := Requirement(attempt + semicolon + marker)).url:
                return str(requirement)
    return None


def _signs(file: File, network: Network) -> dict[str, float]:
    members = _members(
        file, network, r"^(?!.*(?:tests?|examples?|docs?)/).*(?<!setup)(?<!_test)\.py$"
    )
    files = dict(members)
    modules = [text for text in files.values() if text.strip()]
    shares = {
        sign: sum(bool(re.search(pattern, text)) for text in modules) / (len(modules) or 1)
        for sign, pattern in _SIGNS.items()
    }
    at_once = imported_at_once(files) if file.is_wheel else set()
    return shares | dict.fromkeys(sorted(at_once & OFTEN_UNDECLARED.keys()), 1.0)
