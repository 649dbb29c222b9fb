"""The formats of envgen.yml and its record. A released one never changes: add another."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from envgen.base.wording import listing
from envgen.errors import InputError, excerpt
from envgen.target.dependency import parse_dependency


@dataclass(frozen=True)
class Format:
    number: int
    # The keys of a target that every envgen which reads this format knows.
    keys: tuple[str, ...]
    # What a target means when it leaves these out, whatever later envgens would pick.
    glibc: str
    name: str
    name_for_r: str


FIRST = Format(
    number=1,
    keys=(
        *("gpu", "os", "glibc", "python", "keras", "for", "tensorflow", "driver", "cuda"),
        *("cuda-from", "add", "name", "with-r", "with-spyder", "with-jupyterlab", "export"),
    ),
    glibc="2.28",
    name="tf-gpu",
    name_for_r="r-tensorflow",
)
SECOND = replace(FIRST, number=2, keys=(*FIRST.keys, "as-of", "backend", "arch"))
THIRD = replace(SECOND, number=3, keys=(*SECOND.keys, "indexes", "tensorflow-api"))
FORMATS = [FIRST, SECOND, THIRD]
# The ways to write "no GPU", which the first format lacks.
NO_GPU = ("none", "cpu", "no gpu", "cpu only", "cpu-only")


def format_named(version: object, where: str) -> Format:
    for known in FORMATS:
        if str(version) in (str(known.number), f"{known.number}.0"):
            return known
    if str(version).isascii() and str(version).isdigit() and str(version).strip("0"):
        raise InputError(
            f"{where}: format {excerpt(str(version), 20)} is newer than this envgen, "
            f"which reads format {listing(str(known.number) for known in FORMATS)}",
            hint="upgrade envgen",
        )
    raise InputError(f"{where}: {version!r} is not a format version", hint=f"write {FIRST.number}")


def lowest_format(*targets: Mapping[str, Any]) -> Format:
    """The oldest that holds these keys, so that teammates need not upgrade without cause."""
    needed = [
        _first_to_hold(key, item)
        for keys in targets
        for key, value in keys.items()
        for item in (value if isinstance(value, list | tuple) else [value])
    ]
    return max(needed, key=lambda known: known.number, default=FIRST)


def _first_to_hold(key: str, value: Any) -> Format:
    if key == "gpu" and is_no_gpu(value):
        return SECOND
    if key == "add" and parse_dependency(value).is_direct:
        return THIRD
    if key == "export" and value.strip().lower() in ("uv", "pixi"):
        return THIRD
    return next(known for known in FORMATS if key in known.keys)


def is_no_gpu(text: str) -> bool:
    return text.strip().lower() in NO_GPU
