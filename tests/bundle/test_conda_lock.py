"""envgen writes conda-lock.yml itself, and conda-lock is the judge."""

import pytest
from conda_lock.content_hash import compute_content_hashes
from conda_lock.lockfile import parse_conda_lock_file, write_conda_lock_file
from conda_lock.models.lock_spec import LockSpecification, VersionedDependency

from tests.support.running import LINUX, WINDOWS, envgen


def assert_conda_lock_would_write_the_same(path):
    locked = parse_conda_lock_file(path)
    (subdir,) = locked.metadata.platforms
    pins = [
        VersionedDependency(name=p.name, version=p.version, manager=p.manager)
        for p in locked.package
    ]
    asked = LockSpecification(
        dependencies={subdir: pins}, channels=locked.metadata.channels, sources=[]
    )
    assert locked.metadata.content_hash == compute_content_hashes(asked, None)
    theirs = path.with_name("theirs.yml")
    write_conda_lock_file(locked, theirs, metadata_choices=None, include_help_text=False)
    ours = [line for line in path.read_text().splitlines() if not line.startswith("#")]
    assert ours == theirs.read_text().splitlines()


@pytest.mark.parametrize("target", [LINUX, WINDOWS])
def test_the_bytes_are_conda_locks(index, bundle, target):
    envgen("make", *target)
    assert_conda_lock_would_write_the_same(bundle / "conda-lock.yml")


@pytest.mark.network
def test_with_a_large_real_conda_set(tmp_path):
    envgen("make", *LINUX, "--for", "r-keras", "--with-r", cwd=tmp_path)
    assert_conda_lock_would_write_the_same(tmp_path / "gpu-env/conda-lock.yml")
