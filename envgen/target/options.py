"""The declared target, as the text that people write."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from packaging.utils import canonicalize_name

from envgen.errors import InputError

Value = str | bool | tuple[str, ...] | dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Index:
    """A private package index. The packages that it serves are taken from nowhere else."""

    name: str
    # With no login.
    url: str
    packages: tuple[str, ...] = ()


@dataclass(frozen=True)
class Target:
    """A machine and what should run on it. Each field is an option of `envgen make`."""

    gpu: Sequence[str] = ()
    os: str | None = None
    glibc: str | None = None
    python: str | None = None
    keras: str | None = None
    front_ends: Sequence[str] = ()
    tensorflow: str | None = None
    driver: str | None = None
    cuda: str | None = None
    cuda_from: str | None = None
    add: Sequence[str] = ()
    name: str | None = None
    with_r: bool | None = None
    with_spyder: bool | None = None
    with_jupyterlab: bool | None = None
    export: Sequence[str] = ()
    as_of: str | None = None
    backend: str | None = None
    arch: str | None = None
    indexes: Sequence[Index] = ()
    tensorflow_api: str | None = None

    def __post_init__(self) -> None:
        for key in LISTS:
            value = getattr(self, FIELDS[key])
            items = (value,) if isinstance(value, str) else tuple(value or ())
            object.__setattr__(self, FIELDS[key], items)
        object.__setattr__(self, "indexes", _merged(self.indexes))

    @classmethod
    def from_keys(cls, values: Mapping[str, Any]) -> Target:
        indexes = [
            Index(name, entry["url"], tuple(entry.get("packages", ())))
            for name, entry in (values.get("indexes") or {}).items()
        ]
        given = {FIELDS[key]: value for key, value in values.items() if key != "indexes"}
        return cls(**given, indexes=indexes)

    def declared(self) -> dict[str, Value]:
        """What is set, under the keys of envgen.yml."""
        values = {key: getattr(self, name) for key, name in FIELDS.items()}
        values["indexes"] = {i.name: {"url": i.url, "packages": i.packages} for i in self.indexes}
        return {key: value for key, value in values.items() if value not in (None, (), {})}

    def updated(self, other: Target) -> Target:
        """This target with the other's keys on top. Added packages and indexes accumulate."""
        merged = Target.from_keys({**self.declared(), **other.declared()})
        added = tuple(dict.fromkeys((*self.add, *other.add)))
        return replace(merged, add=added, indexes=(*self.indexes, *other.indexes))


def parse_index(text: str) -> Index:
    """`--index NAME=URL`. A name alone is an index that envgen.yml has already."""
    name, _, url = (part.strip() for part in text.partition("="))
    if "/" in name:
        raise InputError("--index needs a name before the address", hint="write --index lab=URL")
    return Index(name, url)


def _merged(indexes: Sequence[Index]) -> tuple[Index, ...]:
    """A later entry gives its index a new address, and takes its packages from the others."""
    urls: dict[str, str] = {}
    for index in indexes:
        urls[index.name] = index.url or urls.get(index.name, "")
    served_by = {canonicalize_name(name): i.name for i in indexes for name in i.packages}
    return tuple(
        Index(name, url, tuple(sorted(p for p, by in served_by.items() if by == name)))
        for name, url in urls.items()
    )


FIELDS = {
    "for" if field.name == "front_ends" else field.name.replace("_", "-"): field.name
    for field in fields(Target)
}
HELP = {
    "gpu": "A card, PCI id, cloud instance type, sm_75, or none. Default: this machine's.",
    "os": 'linux, wsl, windows, macos, or a name such as "Ubuntu 22.04". Default: this one.',
    "glibc": "Linux's C library, for old clusters.",
    "python": "Default: the newest that was tested with that TensorFlow.",
    "keras": "2, 3 or a version such as 2.2.4.",
    "for": "jupyter, spyder[=VERSION], r-keras, r-keras3 or dotnet.",
    "tensorflow": "2.10, 2.10.1 or a specifier. Default: the newest that fits.",
    "driver": "The installed driver, if it cannot be upgraded.",
    "cuda": "The highest CUDA allowed.",
    "cuda-from": "wheels, conda or system.",
    "add": 'A pip requirement, conda:SPEC, a path, "-e FOLDER" or "NAME @ git+URL@REF".',
    "name": "The environment's name. Default: tf-gpu, or r-tensorflow for R.",
    "with-r": "Put R and its packages in the environment.",
    "with-spyder": "Put Spyder in the environment.",
    "with-jupyterlab": "Put JupyterLab in the environment.",
    "export": "pylock, explicit, dockerfile, apptainer, uv or pixi.",
    "as-of": "A day, month or year: take no package released later.",
    "backend": "What Keras 3 runs on: tensorflow, torch or jax. Default: tensorflow.",
    "arch": "The processor: x86-64 or arm64. Default: what the card or the system implies.",
    "indexes": "Private package indexes by name, each with its url and the packages it serves.",
    "tensorflow-api": "1 runs TensorFlow 1 code on a TensorFlow 2 that fits the card. Default: 2.",
}
LISTS = ("gpu", "for", "add", "export")
SWITCHES = ("with-r", "with-spyder", "with-jupyterlab")
