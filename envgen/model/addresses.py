"""Which addresses may be written into a bundle.

A token cannot be told by its look. So an address is kept only if every part of its path is
accounted for: by the package itself, by the usual layout of an index, or by envgen.yml.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from urllib.parse import unquote, urlsplit

from packaging.utils import canonicalize_name

from envgen.model.lock import LOCAL_FOLDER, Lock, PipPackage
from envgen.target.dependency import FromUrl
from envgen.target.options import Index

_LAYOUT_WORDS = ("", "simple", "+simple", "packages", "files", "+f", "pypi", "root", "whl")
# PyPI and its mirrors keep a file under its BLAKE2 digest, cut in three.
_BY_CONTENT = re.compile(r"/packages/[0-9a-f]{2}/[0-9a-f]{2}/[0-9a-f]{60}(?=/[^/]+$)")
_MASK = "****"


def shareable(lock: Lock, indexes: Sequence[Index]) -> Lock:
    """The lock with every other file's address made empty, and each index's masked."""
    return replace(lock, pip=tuple(_shareable(package, indexes) for package in lock.pip))


def _shareable(package: PipPackage, indexes: Sequence[Index]) -> PipPackage:
    files = tuple(replace(file, url=_address(file.url, package, indexes)) for file in package.files)
    index = package.index
    if index and index not in (LOCAL_FOLDER, *(each.url for each in indexes)):
        index = _masked(index, package, indexes) or LOCAL_FOLDER
    return replace(package, files=files, index=index)


def _address(url: str, package: PipPackage, indexes: Sequence[Index]) -> str:
    if isinstance(package.source, FromUrl):
        return package.source.url.partition("#")[0]
    masked = _masked(url, package, indexes)
    return "" if _MASK in masked else masked


def _masked(url: str, package: PipPackage, indexes: Sequence[Index]) -> str:
    """With no login or query, and a mask on each part that could be a token. Empty for a folder."""
    address = urlsplit(url)
    if address.scheme not in ("http", "https"):
        return ""
    host = address.netloc.rpartition("@")[2]
    stated = [each.path for index in indexes if (each := urlsplit(index.url)).netloc == host]
    known = {word for path in (*stated, *_BY_CONTENT.findall(url)) for word in path.split("/")}
    words = (
        word if word in known or _is_expected(unquote(word), package) else _MASK
        for word in address.path.split("/")
    )
    return f"{address.scheme}://{host}{'/'.join(words)}"


def _is_expected(word: str, package: PipPackage) -> bool:
    return (
        word in (*_LAYOUT_WORDS, package.version)
        or canonicalize_name(word) == package.name
        or any(word == file.name or word in file.sha256 for file in package.files)
    )
