"""conda-lock reads back what envgen had it write. test_routes.py installs it."""

import pytest
from conda_lock.lockfile import parse_conda_lock_file

from tests.support.running import LINUX, WINDOWS, envgen


@pytest.mark.parametrize(("target", "subdir"), [(LINUX, "linux-64"), (WINDOWS, "win-64")])
def test_each_package_is_there_once_with_its_manager(index, bundle, target, subdir):
    envgen("make", *target)
    locked = parse_conda_lock_file(bundle / "conda-lock.yml")
    assert locked.metadata.platforms == [subdir]
    entries = {p.name: p for p in locked.package}
    assert len(entries) == len(locked.package)
    assert (entries["setuptools"].manager, entries["six"].manager) == ("conda", "pip")
    assert entries["pip"].dependencies == {"python": "", "setuptools": ""}
    assert entries["six"].url == f"{index.url}/files/six-1.16.0-py3-none-any.whl"
