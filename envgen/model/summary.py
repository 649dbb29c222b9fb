"""A plan as it is shown and stored. The keys here are public, and old records hold them."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from typing import Any, TypedDict

from envgen.base.shapes import ShapeError, conform
from envgen.base.wording import listing
from envgen.catalog.platforms import platform_of
from envgen.catalog.stacks import BACKENDS, TENSORFLOW
from envgen.target.osnames import LABELS, system_label


@dataclass(frozen=True)
class Rejection:
    tensorflow: str
    rule: str
    reason: str


@dataclass(frozen=True)
class CardSummary:
    name: str
    compute_capability: str | None
    usable: bool


@dataclass(frozen=True)
class Added:
    name: str
    version: str
    # Whether this version has been really used beside this TensorFlow minor.
    tested: bool

    def to_json(self) -> dict[str, str]:
        evidence = "tested" if self.tested else "untested"
        return {"name": self.name, "version": self.version, "evidence": evidence}


class _Build(TypedDict):
    distribution: str
    version: str


class _Backend(_Build):
    name: str


# A field's key is its name, but for these. The fields stand in the order of the keys.
_KEYS = {"label": "target", "stack_id": "stack", "front_ends": "for", "cards": "gpus"}


@dataclass(frozen=True, kw_only=True)
class Summary:
    label: str | None
    name: str
    os: str
    glibc: str | None
    python: str
    keras: str
    keras_package: str | None
    cuda: str | None
    cudnn: str | None
    cuda_from: str | None
    metal: str | None
    needs_conda: bool
    min_driver: str | None
    stack_id: str
    evidence: str
    evidence_detail: str
    # `evidence_detail` in plain words.
    tested: str = ""
    compiles_for: tuple[str, ...] = ()
    front_ends: tuple[str, ...]
    cards: tuple[CardSummary, ...]
    arch: str = "x86-64"
    # `distribution` and `version` are this one's.
    backend: str = TENSORFLOW
    distribution: str
    version: str
    # The distribution and version of a TensorFlow that is not the back end.
    other_tensorflow: tuple[str, str] | None = None
    reasons: tuple[str, ...]
    rejected: tuple[Rejection, ...]
    warnings: tuple[str, ...]

    @property
    def title(self) -> str:
        return f"{BACKENDS[self.backend]} {self.version}"

    @property
    def machine(self) -> str:
        cards = listing(card.name for card in self.cards if card.usable) or "the CPU"
        return f"{cards} on {system_label(self.os, self.arch)}"

    @property
    def machine_needs(self) -> str:
        if not self.cuda_from:
            return "No NVIDIA driver, no CUDA and no admin rights."
        where = ", installed in Windows and not in WSL2" if self.os == "wsl" else ""
        driver = f"NVIDIA driver {self.min_driver} or later{where} (nvidia-smi shows yours)"
        if self.cuda_from == "system":
            return f"{driver}, and your own install of CUDA {self.cuda} and cuDNN {self.cudnn}."
        return f"{driver}. No CUDA install and no admin rights."

    @property
    def tensorflow(self) -> tuple[str, str] | None:
        own = (self.distribution, self.version)
        return own if self.backend == TENSORFLOW else self.other_tensorflow

    def to_json(self) -> dict[str, Any]:
        names = {**_KEYS, "other_tensorflow": "tensorflow"}
        keys = {names.get(name, name): value for name, value in asdict(self).items()}
        keys["backend"] = _Backend(
            name=self.backend, distribution=keys.pop("distribution"), version=keys.pop("version")
        )
        if tensorflow := self.tensorflow:
            keys["tensorflow"] = _Build(distribution=tensorflow[0], version=tensorflow[1])
        # JSON has lists, and no tuples.
        return dict(json.loads(json.dumps(keys)))

    @classmethod
    def from_json(cls, value: object) -> Summary:
        """Raises ShapeError or KeyError. Keys that a later envgen added are passed over."""
        keys = conform(value, dict[str, Any], "summary")
        if keys["os"] not in LABELS:
            raise ShapeError("summary", "it names no system")
        tensorflow = keys["tensorflow"] and conform(keys["tensorflow"], _Build, strict=False)
        # Format 1 had no other back end, processor or plain words.
        stored = keys.get("backend") or {"name": TENSORFLOW, **(tensorflow or {})}
        backend = conform(stored, _Backend, "summary.backend", strict=False)
        is_other = tensorflow and backend["name"] != TENSORFLOW
        fields = {
            "arch": platform_of(keys["os"]).arch,
            "tested": keys["evidence_detail"],
            **keys,
            **{name: keys[key] for name, key in _KEYS.items()},
            "backend": backend["name"],
            "distribution": backend["distribution"],
            "version": backend["version"],
            "other_tensorflow": (
                [tensorflow["distribution"], tensorflow["version"]] if is_other else None
            ),
        }
        return conform(fields, cls, "summary", strict=False)
