"""What the packages of a probed environment say of themselves."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import PathDistribution
from pathlib import Path

from packaging.utils import canonicalize_name

from envgen.catalog.companions import companions, is_named_after_tensorflow
from envgen.catalog.packages import package_facts

# What a bundle brings by itself, for its stack or for a front end.
_BROUGHT = re.compile(
    r"nvidia-|cuda-|jax-cuda|tensorrt|tensorboard$|(tf-)?keras$|keras-(applications|preprocessing)$"
    r"|(tf-)?(keras|estimator)-nightly$|ipykernel$|spyder(-kernels)?$|uv$|envgen"
)
# Its import asks which back end to use, and saves the answer in the user's home.
_NOT_IMPORTED = ("deepxde",)
_MODULES = {"tf-models-official": "tensorflow_models"}


def _is_the_stacks(name: str) -> bool:
    facts = package_facts()
    known = (*facts.tensorflows, *facts.follow_tensorflow, *facts.follow_python, *facts.conda_only)
    return name in known or bool(_BROUGHT.match(name))


def companion_modules(records: Mapping[str, str]) -> dict[str, str]:
    """The package of each module that is built on TensorFlow."""
    found = {}
    for name, record in records.items():
        module = _MODULES.get(name, name.replace("-", "_"))
        is_kin = name in companions() or (
            is_named_after_tensorflow(name) and not _is_the_stacks(name)
        )
        if is_kin and name not in _NOT_IMPORTED and Path(record).with_name(module).is_dir():
            found[module] = name
    return found


def users_packages(records: Mapping[str, str]) -> tuple[list[str], list[str]]:
    """Those that no other package needs: first the ones from an index, then the user's own code."""
    needed: set[str] = set()
    local = []
    for name, record in records.items():
        with suppress(OSError, ValueError):
            package = PathDistribution(Path(record))
            lines = (line for line in package.requires or () if not re.search(r"extra *==", line))
            needed |= {canonicalize_name(re.split(r"[^\w.-]", line)[0]) for line in lines} - {name}
            is_condas = (package.read_text("INSTALLER") or "").strip() == "conda"
            origin = package.read_text("direct_url.json") or ""
            local += [name] * bool(not is_condas and re.search("dir_info|vcs_info", origin))
    names = [n for n in sorted(records) if n not in needed and not _is_the_stacks(n)]
    names = [name for name in names if re.fullmatch(r"[a-z0-9][a-z0-9-]*", name)]
    return [name for name in names if name not in local], [name for name in names if name in local]
