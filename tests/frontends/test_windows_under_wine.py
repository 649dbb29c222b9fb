"""Windows bundles, installed and smoke-tested under Wine, which is not Windows and has no R.

The stand-in driver shows that TensorFlow loads its CUDA and lists a card. It computes nothing.
"""

import shutil

import pytest

from scripts.wine import try_bundle
from tests.frontends.desk import stages
from tests.support.running import envgen


@pytest.fixture
def tried(tmp_path):
    def make_and_try(*options):
        envgen("make", "--os", "windows", *options, "--out", tmp_path / "gpu-env")
        return try_bundle(tmp_path / "gpu-env", tmp_path / "José Müller")

    yield make_and_try
    shutil.rmtree(tmp_path, ignore_errors=True)


@pytest.mark.install
def test_the_r_bundle_trains_on_the_cpu_and_lists_the_standin_gpu(tried):
    on_cpu, listing = tried("--gpu", "Quadro T1000", "--for", "r-keras")
    assert (on_cpu["ok"], on_cpu["trained_on"]) == (True, "cpu"), on_cpu["summary"]
    assert stages(on_cpu)["packages"]["detail"] == "used: tensorboard"
    assert "NOT TESTED: r-keras: found no R" in on_cpu["summary"]
    assert stages(listing)["device"]["status"] == "passed", listing["summary"]


@pytest.mark.slow
def test_tensorflow_1s_api_trains_in_a_session_and_lists_the_standin_gpu(tried):
    on_cpu, listing = tried("--gpu", "RTX 3060", "--tensorflow-api", "1", "--keras", "2.2.4")
    assert (on_cpu["ok"], on_cpu["trained_on"]) == (True, "cpu"), on_cpu["summary"]
    assert stages(on_cpu)["session"]["status"] == "passed"
    assert stages(listing)["device"]["status"] == "passed", listing["summary"]
