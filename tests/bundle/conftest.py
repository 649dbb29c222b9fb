import os
import shutil

import pytest

from envgen.base.network import read_network
from envgen.catalog.platforms import platform_of
from envgen.solve.conda import CondaRequest, install_conda, solve_conda


def from_conda_forge(factory, *wanted):
    """Yields the variables that put these programs on the path, after this machine's own."""
    prefix, network = factory.mktemp("tools"), read_network()
    layer = solve_conda(CondaRequest(platform_of("linux"), wanted, glibc="2.28"), network)
    install_conda(layer.packages, platform_of("linux"), prefix, network)
    yield {"PATH": f"{os.environ['PATH']}:{prefix / 'bin'}"}
    shutil.rmtree(prefix)


@pytest.fixture(scope="session")
def managers(tmp_path_factory):
    yield from from_conda_forge(tmp_path_factory, "micromamba", "pixi")


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    yield from from_conda_forge(tmp_path_factory, "apptainer", "shellcheck", "micromamba", "nodejs")
