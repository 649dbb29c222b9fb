"""R and Jupyter from outside, on the newest stack. The stand-in driver proves loading only."""

from pathlib import Path

import pytest

from tests.frontends.desk import LIST, TRAIN, new_desk, stages
from tests.runtime.sandbox import write
from tests.support.running import LINUX

pytestmark = pytest.mark.install
OWN_LINES = "MY_SETTING=kept\n"


@pytest.fixture(scope="module")
def desk(tmp_path_factory, rscript):
    with new_desk(tmp_path_factory.mktemp("newest"), [rscript]) as made:
        (made.project / ".Renviron").write_text(OWN_LINES)
        made.envgen("make", *LINUX, "--for", "r-keras", "--for", "jupyter")
        made.install()
        yield made


def test_installing_trains_through_r_and_the_kernel(desk):
    seen = stages(desk.installed.json)
    for name in ("r-keras", "jupyter"):
        assert seen[name]["status"] == "passed"
        assert seen[name]["detail"].endswith("computes on the CPU")
    assert "keras 2.16.1" in seen["r-keras"]["detail"]
    assert desk.installed.json["keras"] == "tf_keras"
    desk.envgen("check")


def test_r_lists_the_standin_gpu(desk, standin_gpu):
    outcome = desk.run("Rscript", "gpu-env/smoke_test.R", "--list-only", env=standin_gpu)
    assert f"python: {desk.python}" in outcome.out
    assert "R lists a GPU" in outcome.out


def test_r_finds_the_environment_from_a_folder_below(desk):
    (desk.project / "analysis").mkdir()
    test = ("Rscript", desk.bundle / "smoke_test.R", "--allow-cpu", "--list-only")
    assert f"python: {desk.python}" in desk.run(*test, cwd=desk.project / "analysis").out


def test_r_draws_a_model(desk):
    model = "keras_model_sequential(input_shape = 2) %>% layer_dense(1)"
    desk.run("Rscript", "-e", f"library(keras); plot({model}, to_file = 'model.png')")
    assert (desk.project / "model.png").read_bytes().startswith(b"\x89PNG")


def test_another_jupyter_trains(desk, other_jupyter):
    losses = desk.cell(other_jupyter, "r-tensorflow", TRAIN)["result"]
    assert losses[-1] < losses[0] / 2


def test_another_jupyter_lists_the_standin_gpu(desk, other_jupyter, standin_gpu):
    seen = desk.cell(other_jupyter, "r-tensorflow", LIST, standin_gpu)
    assert seen["result"] == ["/physical_device:GPU:0"]


@pytest.mark.slow
def test_r_fails_on_the_cpu_unless_that_is_allowed(desk):
    assert "lists no GPU" in desk.run("Rscript", "gpu-env/smoke_test.R", expect=1).out


@pytest.mark.slow
def test_r_fails_when_another_python_takes_over(desk, other_jupyter):
    variables = {"KERAS_PYTHON": other_jupyter}
    outcome = desk.run("Rscript", "gpu-env/smoke_test.R", "--allow-cpu", env=variables, expect=1)
    assert "FAILED" in outcome.out
    assert "KERAS_PYTHON" in outcome.out


def test_the_openssl_that_rstudio_loads_is_named_with_a_way_out_that_works(desk, rscript):
    system = next(Path("/usr/lib").glob("*-linux-gnu/libcrypto.so.3"), None)
    ssl = (desk.python, "-c", "import ssl")
    if not system or not desk.run(*ssl, env={"LD_PRELOAD": system}, expect=None).code:
        pytest.skip("this system's OpenSSL is not older than the environment's")
    own = desk.prefix / "lib/libcrypto.so.3"
    write(desk.home.parent / "bin/rstudio").chmod(0o755)
    assert f"LD_PRELOAD={own} rstudio" in desk.run(desk.python, desk.bundle / "connect.py").err
    test = (rscript, desk.bundle / "smoke_test.R", "--allow-cpu", "--list-only")
    assert "too old for Python" in desk.run(*test, env={"LD_PRELOAD": system}, expect=1).out
    desk.run(*test, env={"LD_PRELOAD": own})


def test_uninstalling_takes_back_the_connections(desk):
    desk.envgen("uninstall", "--prefix", desk.prefix)
    assert (desk.project / ".Renviron").read_text() == OWN_LINES
    assert list(desk.home.glob(".local/share/jupyter/kernels/*")) == []
    # Graphviz's libraries write caches that no package lists.
    assert not desk.prefix.exists()
