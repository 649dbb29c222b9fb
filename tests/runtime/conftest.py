import pytest

from tests.runtime.sandbox import Sandbox


@pytest.fixture
def bare(compiler, tmp_path):
    """An environment with neither CUDA nor the hook."""
    return Sandbox(tmp_path / "a folder")


@pytest.fixture
def sandbox(bare):
    bare.add_cuda_wheels()
    bare.add_hook()
    return bare
