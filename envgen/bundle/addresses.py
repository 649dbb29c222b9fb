"""Records of earlier envgens hold no addresses. Their bundles' generated files do."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from urllib.parse import unquote

from envgen.model.lock import LOCAL_FOLDER, Lock, PipPackage

FILES_WITH_ADDRESSES = ("conda-lock.yml", "pylock.toml")
_ADDRESS = re.compile(r"""(?m)^ *url(?::\s+| = )["']?([^\s"']+)""")


def with_addresses_from(text: str, lock: Lock) -> Lock:
    urls = {unquote(url.rpartition("/")[2]): url for url in _ADDRESS.findall(text)}
    pip = tuple(_addressed(package, urls) for package in lock.pip)
    channels = (urls[p.file].removesuffix(lock.url_of(p)) for p in lock.conda if p.file in urls)
    return replace(lock, pip=pip, channel=next(channels, ""))


def _addressed(package: PipPackage, urls: Mapping[str, str]) -> PipPackage:
    files = tuple(replace(file, url=urls.get(file.name, "")) for file in package.files)
    in_a_folder = any(file.url.startswith("file:") for file in files)
    return replace(package, files=files, index=LOCAL_FOLDER if in_a_folder else package.index)
