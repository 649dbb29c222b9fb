"""R keras and Spyder 4 on the Linux build of the last TensorFlow with a GPU on Windows."""

import pytest

from tests.frontends.desk import new_desk, stages
from tests.support.running import T1000

pytestmark = pytest.mark.slow
FRONT_ENDS = ("--python", "3.9", "--for", "r-keras", "--for", "spyder=4.1.5", "--for", "jupyter")


@pytest.fixture(scope="module")
def desk(tmp_path_factory, programs):
    rscript = programs("r-keras ==2.15.0", "r-tensorflow ==2.16.0") / "bin/Rscript"
    with new_desk(tmp_path_factory.mktemp("old"), [rscript]) as made:
        made.envgen("make", *T1000, "--os", "linux", "--tensorflow", "2.10.1", *FRONT_ENDS)
        made.install()
        yield made


def test_the_pinned_r_keras_and_spyder_4_train(desk):
    seen = stages(desk.installed.json)
    assert "keras 2.15.0" in seen["r-keras"]["detail"]
    assert "spyder-kernels 1.9.4" in seen["spyder"]["detail"]
    for name in ("r-keras", "spyder", "jupyter"):
        assert "TensorFlow 2.10.1" in seen[name]["detail"]
        assert seen[name]["detail"].endswith("computes on the CPU")


def test_they_list_the_standin_gpu(desk, standin_gpu):
    seen = stages(desk.smoke("--list-only", env=standin_gpu))
    for name in ("r-keras", "spyder", "jupyter"):
        assert seen[name]["detail"].endswith("lists 1 GPU")


def test_the_install_script_accepts_those_r_packages(desk):
    said = desk.run("Rscript", "gpu-env/install_packages.R").err
    assert "R has tensorflow 2.16.0, keras 2.15.0" in said
