"""How the smoke test fails. The stages that compute need the real TensorFlow of an install."""

import ctypes.util
import json
import shutil

import pytest

from envgen.environment.smoke import run_smoke_test
from scripts import standin
from tests.runtime.sandbox import CUDART, CUDNN, CUSOLVER, compile_library, write


def failure(report, name):
    failed = [stage for stage in report["stages"] if stage["status"] == "failed"]
    assert [stage["name"] for stage in failed] == [name]
    later = report["stages"][report["stages"].index(failed[0]) + 1 :]
    assert {stage["status"] for stage in later} == {"skipped"}
    return failed[0]


def stage(report, name):
    return next(stage for stage in report["stages"] if stage["name"] == name)


@pytest.fixture
def no_driver():
    if ctypes.util.find_library("cuda"):
        pytest.skip("this machine has an NVIDIA driver")


def test_until_device_records_the_stand_in_and_claims_no_more(sandbox, driver):
    card = {"STANDIN_GPU": "GeForce GTX 1080 Ti", "STANDIN_CC": "6.1", "STANDIN_CUDA": "12040"}
    report = sandbox.smoke("--until", "device", LD_LIBRARY_PATH=driver, **card)
    assert [stage["status"] for stage in report["stages"]] == ["passed"] * 7 + ["skipped"] * 5
    assert report["gpus"] == [{"name": "GeForce GTX 1080 Ti", "compute_capability": "6.1"}]
    assert report["driver"]["cuda"] == "12.4"
    assert report["libraries"][CUDNN] == str(sandbox.nvidia / "cudnn/lib" / CUDNN)
    assert (report["standin"], report["trained_on"]) == (True, None)
    assert report["summary"].startswith("PARTIAL")
    assert "not a card that this bundle was made for" in stage(report, "device")["detail"]


@pytest.mark.parametrize(
    ("expected", "cause"),
    [
        ({"python": "3.6"}, "not 3.6"),
        ({"platform": "windows"}, "is for windows"),
        ({"cuda_from": "conda"}, "not in a conda environment"),
    ],
)
def test_the_wrong_interpreter(sandbox, expected, cause):
    assert cause in failure(sandbox.smoke(expected=expected), "interpreter")["cause"]


def test_changed_missing_and_rival_packages_are_all_named(sandbox):
    sandbox.record("numpy", "1.26.4", locked=False)
    sandbox.record("tensorflow-cpu", "2.21.0", locked=False)
    sandbox.record("harmless", "1.0", locked=False)
    sandbox.packages["h5py"] = "3.11.0"
    assert failure(sandbox.smoke(), "versions")["cause"].split("; ") == [
        "h5py 3.11.0 is not installed",
        "numpy is 1.26.4, and should be 2.1.0",
        "tensorflow-cpu is installed over the bundle's TensorFlow",
    ]


@pytest.mark.parametrize(
    ("installed", "locked", "same"),
    [
        ("2.1", "2.1.0", True),
        ("2024.02.02", "2024.2.2", True),
        ("1.0-RC1", "1.0rc1", True),
        ("2.10", "2.1", False),
        ("1.0.post1", "1.0", False),
        ("1.100", "1.10", False),
    ],
)
def test_versions_are_compared_by_value(bare, installed, locked, same):
    bare.record("six", installed)
    bare.packages["six"] = locked
    assert bare.smoke("--until", "versions")["ok"] is same


def test_a_package_shadowed_from_outside(sandbox):
    write(sandbox.folder / "mine/numpy-1.0.egg-info", "Name: NumPy\nVersion: 1.0\n")
    failed = failure(sandbox.smoke(PYTHONPATH=sandbox.folder / "mine"), "versions")
    assert str(sandbox.folder / "mine") in failed["cause"]
    assert "PYTHONPATH" in failed["fix"]


def test_no_file_beside_the_test_or_in_the_working_folder_is_run(sandbox, monkeypatch):
    for name in ("json", "keras", "sitecustomize"):
        write(sandbox.folder / f"{name}.py", "open('RAN', 'w')")
    monkeypatch.chdir(sandbox.folder)
    assert sandbox.smoke("--until", "import")["ok"]
    monkeypatch.setenv("PYTHONPATH", ".:")
    assert run_smoke_test(sandbox.folder, sandbox.prefix, "--until", "import")["ok"]
    assert not (sandbox.folder / "RAN").exists()


def test_conda_packages_count_only_in_a_conda_environment(bare):
    expected = {"conda_packages": {"libstdcxx-ng": "13.2.0"}}
    assert bare.smoke("--until", "versions", expected=expected)["ok"]
    write(bare.prefix / "conda-meta/libstdcxx-ng-9.3.0-h1_0.json", "{}")
    assert "libstdcxx-ng is 9.3.0" in failure(bare.smoke(expected=expected), "versions")["cause"]


def test_a_missing_hook_is_named_with_its_command(bare):
    failed = failure(bare.smoke(), "hook")
    assert "not installed" in failed["cause"]
    assert failed["fix"] == "pip install the-hook"


def test_a_hook_of_another_bundle_and_one_that_does_not_run(sandbox):
    (sandbox.site / "envgen_hook.pth").unlink()
    assert "did not run it" in failure(sandbox.smoke(), "hook")["cause"]
    sandbox.packages["envgen-hook"] = "1+other"
    assert "another bundle's" in failure(sandbox.smoke(), "hook")["cause"]


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("os.abort()", "SIGABRT"),
        ("os.kill(os.getpid(), 4)", "AVX"),
        ("os._exit(0)", "exit status 0"),
        ("raise ValueError('no good')", "ValueError: no good"),
        ("os.write(2, b'12:00: F a/b.cc:12] Check failed\\n'); os.abort()", "Check failed"),
    ],
)
def test_tensorflow_dying_is_a_failed_stage(sandbox, code, cause):
    sandbox.tensorflow(f"import os\nos.write(1, b'last words \\xff\\n')\n{code}")
    failed = failure(sandbox.smoke("--allow-cpu"), "import")
    assert cause in failed["cause"]
    assert "last words" in failed["log"]


def test_tensorflow_hanging_is_a_failed_stage(sandbox):
    sandbox.tensorflow("import time; time.sleep(600)")
    assert "hung" in failure(sandbox.smoke("--timeout", "2"), "import")["cause"]


def test_keras_on_another_backend(sandbox):
    write(sandbox.site / "keras/__init__.py", "import jax")
    assert "KERAS_BACKEND" in failure(sandbox.smoke(), "import")["fix"]


def test_an_old_tensorflow_names_everything_it_is_missing(bare, no_driver):
    bare.add_hook("system")
    bare.tensorflow("raise ImportError('libcublas.so.8.0: cannot open shared object file')")
    libraries = [
        {"file": "libcublas.so.8.0", "package": "CUDA Toolkit 8.0"},
        {"file": "libcudnn.so.6", "package": "cuDNN 6"},
    ]
    old = {"name": "tensorflow", "distribution": "tensorflow", "version": "1.4.1"}
    failed = failure(bare.smoke(expected={"libraries": libraries, "backend": old}), "import")
    for name in ("libcublas.so.8.0", "libcudnn.so.6", "libcuda.so.1"):
        assert name in failed["cause"]
    assert "install CUDA Toolkit 8.0 and cuDNN 6" in failed["fix"]


@pytest.mark.parametrize("name", [CUDNN, "libcudnn_ops.so.9"])
def test_a_removed_library_fails_even_on_the_cpu(sandbox, name):
    (sandbox.nvidia / "cudnn/lib" / name).unlink()
    failed = failure(sandbox.smoke("--allow-cpu"), "libraries")
    assert failed["cause"] == f"{name} is missing (nvidia-cudnn-cu12)"


def test_a_library_whose_dependency_is_gone(sandbox):
    shutil.rmtree(sandbox.nvidia / "cusparse")
    cause = failure(sandbox.smoke(), "libraries")["cause"]
    assert cause.startswith(f"{CUSOLVER} (nvidia-cusolver-cu12) does not load: libcusparse.so.12")


def test_a_library_from_outside_the_environment(sandbox):
    decoy = compile_library(sandbox.folder / "env-decoy" / CUDART)
    report = sandbox.smoke(LD_LIBRARY_PATH=decoy.parent, LD_PRELOAD=CUDART)
    assert str(decoy) in failure(report, "libraries")["cause"]


def test_no_driver(sandbox, no_driver):
    failed = failure(sandbox.smoke(expected={"wsl": True}), "driver")
    assert "no NVIDIA driver" in failed["cause"]
    assert "525.60.13 or newer in Windows" in failed["fix"]


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"STANDIN_CUDA": "11.4"}, "runs CUDA up to 11.4, and this bundle needs 12.0"),
        ({"STANDIN_DEVICES": "0"}, "reports no GPU"),
        ({"CUDA_VISIBLE_DEVICES": "-1"}, "CUDA_VISIBLE_DEVICES is '-1'"),
    ],
)
def test_a_driver_without_a_usable_gpu_fails_or_is_skipped(sandbox, driver, variables, cause):
    assert cause in failure(sandbox.smoke(LD_LIBRARY_PATH=driver, **variables), "driver")["cause"]
    report = sandbox.smoke("--allow-cpu", "--until", "matmul", LD_LIBRARY_PATH=driver, **variables)
    statuses = [stage(report, name)["status"] for name in ("driver", "device", "matmul")]
    assert (report["ok"], statuses) == (True, ["skipped"] * 3)


def test_an_xla_gpu_does_not_count(sandbox, driver):
    sandbox.tensorflow("kinds = ['CPU', 'XLA_GPU']")
    assert "lists no GPU" in failure(sandbox.smoke(LD_LIBRARY_PATH=driver), "device")["cause"]


def test_a_listed_but_unusable_gpu_fails_even_with_allow_cpu(sandbox, driver):
    failed = failure(sandbox.smoke("--allow-cpu", LD_LIBRARY_PATH=driver), "matmul")
    assert "listed but unusable" in failed["cause"]


def test_a_card_that_the_bundle_rules_out_is_hidden_and_named(sandbox, driver):
    sandbox.tensorflow("import os; assert os.environ['CUDA_VISIBLE_DEVICES'] == '1'")
    gpus = [{"name": "Quadro 600", "compute_capability": "2.1", "usable": False}]
    cards = {"STANDIN_DEVICES": "2", "STANDIN_GPU": "Quadro 600,T4", "STANDIN_CC": "2.1,7.5"}
    report = sandbox.smoke(
        "--until", "device", expected={"gpus": gpus}, LD_LIBRARY_PATH=driver, **cards
    )
    assert "Quadro 600 (capability 2.1) is left out" in stage(report, "device")["detail"]


TWO_CARDS = {"STANDIN_DEVICES": "2", "STANDIN_GPU": "GT 1030,RTX 3090", "STANDIN_CC": "6.1,8.6"}


def test_a_card_outside_the_served_range_is_left_out_though_nobody_declared_it(sandbox, driver):
    sandbox.tensorflow("import os; assert os.environ['CUDA_VISIBLE_DEVICES'] == '1'")
    expected = {"serves": [["7.5", "13.0"]]}
    report = sandbox.smoke(
        "--until", "device", expected=expected, LD_LIBRARY_PATH=driver, **TWO_CARDS
    )
    assert report["ok"]
    assert "LEFT OUT: GT 1030. Set CUDA_VISIBLE_DEVICES=1 " in report["summary"]


def test_with_every_card_outside_the_range_the_driver_stage_fails(sandbox, driver):
    expected = {"serves": [["7.0", "8.6"]]}
    report = sandbox.smoke(expected=expected, LD_LIBRARY_PATH=driver, **TWO_CARDS)
    assert failure(report, "driver")["cause"] == "this bundle cannot use GT 1030, RTX 3090"


@pytest.mark.parametrize(("capability", "is_slow"), [("8.6", False), ("12.0", True)])
def test_a_card_with_no_machine_code_is_given_time(sandbox, driver, capability, is_slow):
    report = sandbox.smoke("--until", "device", LD_LIBRARY_PATH=driver, STANDIN_CC=capability)
    assert ("must compile" in stage(report, "device")["detail"]) is is_slow


def conda_setuptools(bare):
    """As conda-forge's 48.0.0 is: its own metadata states another version."""
    own = write(
        bare.site / "setuptools-48.0.0.post20200703-py3.7.egg-info/PKG-INFO",
        "Name: setuptools\nVersion: 48.0.0.post20200703\n",
    )
    files = {"files": [str(own.relative_to(bare.prefix))]}
    write(bare.prefix / "conda-meta/setuptools-48.0.0-py37_0.json", json.dumps(files))
    bare.packages["setuptools"] = "48.0.0"
    expected = {"conda_packages": {"setuptools": "48.0.0"}}
    return own.parent, {**expected, "conda_names": {"setuptools": "setuptools"}}


def test_condas_record_decides_the_version_until_pip_touches_the_package(bare):
    record, expected = conda_setuptools(bare)
    assert bare.smoke("--until", "versions", expected=expected)["ok"]
    shutil.rmtree(record)
    assert "not installed" in failure(bare.smoke(expected=expected), "versions")["cause"]
    bare.record("setuptools", "60.0.0", locked=False)
    assert "is 60.0.0" in failure(bare.smoke(expected=expected), "versions")["cause"]


def test_a_conda_package_need_have_no_record_for_pip(bare):
    write(bare.prefix / "conda-meta/py-opencv-4.5-0.json", '{"files": ["lib/cv2.so"]}')
    bare.packages["opencv-python"] = "4.5"
    expected = {
        "conda_packages": {"py-opencv": "4.5"},
        "conda_names": {"opencv-python": "py-opencv"},
    }
    assert bare.smoke("--until", "versions", expected=expected)["ok"]


def test_a_git_package_is_judged_by_its_commit(bare):
    expected = {"direct": {"fork": "git"}, "commits": {"fork": "a" * 40}}
    bare.packages["fork"] = "0"
    assert "not installed" in failure(bare.smoke(expected=expected), "versions")["cause"]
    bare.record("fork", "1.2.dev3", locked=False)
    for commit, is_right in (("a" * 40, True), ("b" * 40, False)):
        origin = json.dumps({"vcs_info": {"commit_id": commit}})
        write(bare.site / "fork.dist-info/direct_url.json", origin)
        assert bare.smoke("--until", "versions", expected=expected)["ok"] is is_right


@pytest.mark.parametrize("flags", [("--until", "lunch"), ("--timeout", "0"), ("--timeout", "nan")])
def test_bad_flags_exit_2(bare, flags):
    done = bare.python(bare.script(), *flags)
    assert done.returncode == 2
    assert f"argument {flags[0]}" in done.stderr


@pytest.mark.skipif(not shutil.which("x86_64-w64-mingw32-gcc"), reason="needs mingw")
def test_the_windows_stand_in_builds_and_marks_itself(tmp_path):
    dll = (standin.build(tmp_path, windows=True) / "nvcuda.dll").read_bytes()
    assert dll.startswith(b"MZ")
    assert b"envgen_standin\0" in dll


@pytest.mark.parametrize(("name", "ok"), [("libnvrtc.so", True), ("libnvrtc.so.12", False)])
def test_only_the_nvrtc_name_that_the_wheels_lack_may_come_from_the_system(sandbox, name, ok):
    stray = compile_library(sandbox.folder / "system" / name)
    sandbox.tensorflow(f"import ctypes; ctypes.CDLL({str(stray)!r})")
    assert sandbox.smoke("--until", "libraries")["ok"] is ok
