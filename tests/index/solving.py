"""Solve the pip layer alone, with the real uv, against whatever the settings name."""

from contextlib import contextmanager

from envgen.base.network import read_network
from envgen.catalog.platforms import platform_of
from envgen.index.origins import Origins
from envgen.solve.pip import PipRequest, solve_pip
from tests.support.indexes import Index

LINUX = platform_of("linux")


def solve(*requirements, locked=None, indexes=(), offline=False, **more):
    """The packages by name. `locked` is an earlier answer, whose versions are preferred."""
    before = tuple((locked or {}).values())
    options = {
        "glibc": "2.28",
        "sources": "any",
        "prefer": tuple((package.name, package.version) for package in before),
        "origins": Origins(indexes=tuple(indexes), locked=before),
    }
    request = PipRequest(LINUX, "3.11", requirements, **{**options, **more})
    return {package.name: package for package in solve_pip(request, read_network(offline=offline))}


def versions(packages):
    return {name: package.version for name, package in packages.items()}


@contextmanager
def another_index():
    index = Index()
    try:
        yield index
    finally:
        index.close()
