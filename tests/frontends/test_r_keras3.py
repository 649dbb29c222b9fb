"""R keras3 from conda-forge, on the newest TensorFlow and the CPU."""

import pytest

from tests.frontends.desk import new_desk, stages

pytestmark = pytest.mark.install


def test_keras3_trains_on_tensorflow_2_22_and_draws_its_model(tmp_path):
    with new_desk(tmp_path / "desk") as desk:
        target = ("--gpu", "none", "--os", "linux", "--tensorflow", "2.22")
        desk.envgen("make", *target, "--for", "r-keras3", "--with-r")
        desk.install()
        stage = stages(desk.installed.json)["r-keras3"]
        assert (stage["status"], desk.installed.json["tensorflow"]) == ("passed", "2.22.0")
        assert stage["detail"].endswith("computes on the CPU")
        model = "keras_model_sequential(input_shape = 2) |> layer_dense(1)"
        desk.envgen("run", "Rscript", "-e", f"library(keras3); plot({model}, to_file = 'm.png')")
        assert (desk.project / "m.png").read_bytes().startswith(b"\x89PNG")
