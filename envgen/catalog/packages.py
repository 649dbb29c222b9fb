"""Facts about packages other than CUDA."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from envgen.base.data import checking, read_matrix, read_once
from envgen.base.shapes import require_name
from envgen.base.versions import numbers
from envgen.catalog.runtimes import cuda_parts, without_cuda_major

# The names under which packages ask for TensorFlow. Each build overwrites the others.
USUAL_BUILDS = ("tensorflow", "tensorflow-cpu", "tensorflow-gpu")


@dataclass(frozen=True)
class UndeclaredNeed:
    package: str
    since: str
    needs: str
    otherwise: str
    only_an_extra: bool = False


@dataclass(frozen=True)
class SourceOnly:
    version: str
    requires: Sequence[str] = ()


@dataclass(frozen=True)
class OldTorch:
    versions: str
    last_python: str
    needs: Sequence[str]


@dataclass(frozen=True)
class PackageFacts:
    tensorflows: Sequence[str]
    behind_tensorflow: Sequence[str]
    conda_cuda: Sequence[str]
    follow_tensorflow: Sequence[str]
    follow_python: Sequence[str]
    only_on: Mapping[Literal["linux", "windows", "macos"], Sequence[str]]
    conda_only: Sequence[str]
    plain_source: Sequence[str]
    titles: Sequence[str]
    public_channels: Sequence[str]
    same_files: Sequence[Sequence[str]]
    stand_ins: Mapping[str, str]
    same_on_pip: Sequence[str]
    torch_without_cuda: OldTorch
    undeclared: Sequence[UndeclaredNeed]
    never_newer: Mapping[str, str]
    python_caps: Mapping[str, Sequence[str]]
    source_only: Mapping[str, SourceOnly]
    pip_names: Mapping[str, str]


@read_once
def package_facts() -> PackageFacts:
    facts = read_matrix("packages.toml", PackageFacts)
    with checking("packages.toml"):
        for name in facts.behind_tensorflow:
            require_name(name, facts.tensorflows, "behind_tensorflow", "tensorflows")
    return facts


def unmet_needs(versions: Mapping[str, str]) -> list[UndeclaredNeed]:
    """The undeclared needs that these package versions break."""
    return [
        rule
        for rule in package_facts().undeclared
        if numbers(versions.get(rule.package, "0")) >= numbers(rule.since)
        and (need := Requirement(rule.needs)).name in versions
        and not need.specifier.contains(versions[need.name], prereleases=True)
    ]


def pip_name(conda_name: str) -> str:
    return package_facts().pip_names.get(conda_name) or canonicalize_name(conda_name)


def cuda_part(name: str) -> str | None:
    """The part of CUDA in one of NVIDIA's wheels: "cudnn" for nvidia-cudnn-cu12."""
    return cuda_parts().get(without_cuda_major(canonicalize_name(name)))
