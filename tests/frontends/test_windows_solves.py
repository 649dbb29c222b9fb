"""Windows targets with front ends, against the real indexes."""

import pytest

from tests.support.running import WINDOWS, envgen, pins

pytestmark = [pytest.mark.network, pytest.mark.exhaustive]


def test_r_keras_on_a_windows_laptop(tmp_path):
    made = envgen("make", *WINDOWS, "--for", "r-keras", "--json", cwd=tmp_path).json["targets"][0]
    assert (made["name"], made["cuda"][:3], made["cudnn"][:2]) == ("r-tensorflow", "11.", "8.")
    pinned = pins(tmp_path / "gpu-env/requirements.txt")
    assert (pinned["tensorflow"], pinned["keras"]) == ("2.10.1", "2.10.0")
    assert pinned["numpy"].startswith("1.")
    assert "tf-keras" not in pinned
    assert "micromamba=" in (tmp_path / "gpu-env/environment.yml").read_text()
    assert 'keras = "2.15.0"' in (tmp_path / "gpu-env/install_packages.R").read_text()
    assert "keras 2.15.0" in (tmp_path / "gpu-env/README.md").read_text()


def test_spyder_4_on_windows(tmp_path):
    target = ("--gpu", "GTX 1650", "--os", "windows", "--python", "3.9", "--for", "spyder=4.1.5")
    envgen("make", *target, cwd=tmp_path)
    pinned = pins(tmp_path / "gpu-env/requirements.txt")
    assert (pinned["tensorflow"], pinned["spyder-kernels"]) == ("2.10.1", "1.9.4")
    assert (pinned["ipykernel"][0], pinned["jupyter-client"][0]) == ("5", "6")
