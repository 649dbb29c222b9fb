"""The CPU target, torch beside TensorFlow, the other back ends and Arm, as they are planned."""

import pytest

import envgen as api
from envgen.hardware import host
from envgen.hardware.gpu import Machine
from envgen.hardware.names import identify
from tests.support.indexes import LINUX
from tests.support.running import envgen, pins


def plan(gpu, os="linux", **keys):
    return api.plan(api.Target(gpu=gpu, os=os, **keys))[0].to_json()


def refusal(gpu, os="linux", **keys):
    with pytest.raises(api.EnvgenError) as caught:
        plan(gpu, os, **keys)
    return str(caught.value)


@pytest.mark.parametrize(
    ("os", "wish", "distribution", "version", "arch"),
    [
        ("linux", None, "tensorflow-cpu", "2.22.0", "x86-64"),
        ("wsl", "2.10", "tensorflow-cpu", "2.10.1", "x86-64"),
        ("linux", "1.15", "tensorflow", "1.15.5", "x86-64"),
        ("windows", None, "tensorflow", "2.22.0", "x86-64"),
        ("macos", None, "tensorflow", "2.22.0", "arm64"),
        ("macos", "2.10", "tensorflow-macos", "2.10.0", "arm64"),
        ("macos intel", None, "tensorflow", "2.16.2", "x86-64"),
        ("Ubuntu 24.04 aarch64", None, "tensorflow", "2.22.0", "arm64"),
    ],
)
def test_a_cpu_target_takes_the_build_of_its_system(os, wish, distribution, version, arch):
    found = plan("none", os, tensorflow=wish, driver="470")
    assert found["tensorflow"] == {"distribution": distribution, "version": version}
    assert [found[key] for key in ("gpus", "cuda", "cudnn", "min_driver", "arch")] == [
        [],
        None,
        None,
        None,
        arch,
    ]


def test_windows_without_a_gpu_gets_keras_3_and_its_refusals_say_so():
    assert plan("CPU", "windows", front_ends=["r-keras3"])["keras"] == "3"
    for card, keys in [
        ("RTX 5090", {}),
        ("T1000", {"front_ends": ["r-keras3"]}),
        ("T1000", {"python": "3.12"}),
    ]:
        assert "--os wsl" in (text := refusal(card, "windows", **keys)) and "--gpu none" in text


def test_the_cpu_is_never_chosen_unasked(alone, monkeypatch):
    display = alone / "sys/bus/pci/devices/0"
    display.mkdir(parents=True)
    (display / "class").write_text("0x030000")
    (display / "vendor").write_text("0x1002")
    monkeypatch.setattr(host, "ROOT", alone)
    monkeypatch.setattr(host, "detect", Machine)
    assert "--gpu none" in (text := refusal(())) and "ROCm" in text
    assert "--gpu none" in (text := refusal("Intel Arc A770")) and "XPU" in text
    assert "beside a card" in refusal(["none", "T4"])


@pytest.mark.parametrize(
    ("card", "keys", "stack"),
    [
        ("RTX 3090", {}, "2.22.0-linux-torch-2.10.0"),
        ("RTX 5090", {}, "2.22.0-linux-torch-2.10.0"),
        ("B200", {}, "2.21.0-linux-torch-2.10.0"),
        ("GTX 1080 Ti", {}, "2.21.0-linux-torch-2.7.1"),
        ("T4", {"add": ["torch<2.9"]}, "2.22.0-linux-torch-2.8.0"),
        ("T4", {"tensorflow": "2.18"}, "2.18.1-linux-torch-2.10.0"),
    ],
)
def test_torch_gets_a_tensorflow_that_shares_its_cuda(card, keys, stack):
    assert plan(card, **{"add": ["torch"], **keys})["stack"] == stack


@pytest.mark.parametrize(
    ("card", "keys"), [("GTX 970", {}), ("T4", {"tensorflow": "2.12"}), ("T4", {"as_of": "2021"})]
)
def test_with_no_pair_an_old_torch_comes_with_a_warning(card, keys):
    (found,) = api.plan(api.Target(gpu=card, os="linux", add=["torch"], **keys))
    assert ("torch<1.13" in found.needs.pip, found.choice.python in ("3.9", "3.10")) == (True, True)
    assert any("may not use the card" in warning for warning in found.warnings)


@pytest.mark.parametrize(
    ("card", "keys", "version", "cuda", "cudnn"),
    [
        ("GTX 1080 Ti", {"backend": "torch"}, "2.7.1", "12.6", "9.5.1.17"),
        ("V100", {"backend": "torch"}, "2.10.0", "12.8", "9.10.2.21"),
        ("RTX 3090", {"backend": "PyTorch", "driver": "550"}, "2.10.0", "12.8", "9.10.2.21"),
        ("RTX 5090", {"backend": "torch"}, "2.16.0", "13.2", "9.28.1.4"),
        ("T4", {"backend": "torch", "add": ["torch==2.8.0"]}, "2.8.0", "12.8", "9.10.2.21"),
        ("T4", {"backend": "torch", "glibc": "2.17"}, "2.6.0", "12.4", "9.1.0.70"),
        ("GTX 1080 Ti", {"backend": "jax"}, "0.12.1", "12.9", "9.10.2.21"),
        ("A100", {"backend": "jax", "python": "3.11"}, "0.10.2", "12.9", "9.24.0.43"),
        ("B200", {"backend": "jax"}, "0.12.1", "13.4", "9.29.0.40"),
        ("GH200", {"backend": "jax", "driver": "550"}, "0.12.1", "12.9", "9.24.0.43"),
    ],
)
def test_each_back_end_is_chosen_by_card_and_driver(card, keys, version, cuda, cudnn):
    found = plan(card, **keys)
    assert (found["backend"]["version"], found["cuda"], found["cudnn"]) == (version, cuda, cudnn)
    assert (found["tensorflow"], found["keras"]) == (None, "3")
    assert found["arch"] == ("arm64" if card == "GH200" else "x86-64")


@pytest.mark.parametrize(
    ("card", "os", "keys", "said"),
    [
        ("GH200", "linux", {}, "--backend torch"),
        ("A100", "linux", {"arch": "aarch64"}, "--backend jax"),
        ("A100", "linux arm64", {}, "--backend torch"),
        ("Jetson Orin", "linux", {"backend": "torch"}, "JetPack"),
        ("T4G", "linux", {"backend": "jax"}, "NVIDIA's own"),
        ("RTX 3090", "windows", {"backend": "torch"}, "--os wsl"),
        ("RTX 3090", "windows", {"backend": "jax"}, "--gpu none"),
        ("Tesla K80", "linux", {"backend": "torch"}, "--backend tensorflow"),
        ("GTX 750 Ti", "linux", {"backend": "jax"}, "--backend torch"),
        ("T4", "linux", {"backend": "jax", "keras": "2"}, "--keras 3"),
        ("T4", "linux", {"backend": "jax", "tensorflow": "2.20"}, "means nothing"),
        ("T4", "linux", {"backend": "torch", "front_ends": ["r-keras"]}, "r-keras3"),
        ("T4", "linux", {"backend": "torch", "add": ["tensorflow-addons"]}, "only on TensorFlow"),
        ("T4", "linux", {"backend": "troch"}, "did you mean torch?"),
        ("none", "linux x86_64", {"arch": "arm64"}, "contradicts"),
        ("none", "windows", {"arch": "arm64"}, "--os wsl"),
    ],
)
def test_a_refusal_names_the_way_out(card, os, keys, said):
    assert said in refusal(card, os, **keys)


@pytest.mark.parametrize(
    ("card", "is_mentioned"), [("RTX 5090", True), ("GTX 970", True), ("T4", False)]
)
def test_plan_mentions_a_back_end_where_tensorflow_is_weak(card, is_mentioned):
    assert any("--backend torch" in reason for reason in plan(card)["reasons"]) == is_mentioned


def test_r_on_another_back_end_gets_a_tensorflow_for_the_cpu():
    found = plan("T4", backend="jax", front_ends=["r-keras3"])
    assert found["tensorflow"] == {"distribution": "tensorflow-cpu", "version": "2.22.0"}


@pytest.fixture
def cpu_index(index):
    index.wheels = {f: w for f, w in index.wheels.items() if w[0] != "tensorflow-cpu"}
    index.add("tensorflow-cpu", "2.22.0", ["keras", "numpy"], platforms=[LINUX])
    index.add("needs-tf", "1.0", ["tensorflow"])
    return index


def test_the_small_build_gives_way_where_a_package_needs_the_other(cpu_index, bundle):
    envgen("make", "--gpu", "none", "--os", "linux")
    assert "format: 2" in (bundle / "envgen.yml").read_text()

    def builds():
        names = pins(bundle / "requirements.txt")
        return [name for name in names if name.startswith(("tensorflow", "nvidia"))]

    assert builds() == ["tensorflow-cpu"]
    made = envgen("make", "--add", "needs-tf", "--json").json
    assert (builds(), made["targets"][0]["tensorflow"]["distribution"]) == (
        ["tensorflow"],
        "tensorflow",
    )
    envgen("check")


def test_no_lock_holds_two_cudas_that_own_the_same_files(cpu_index):
    for major in (12, 13):
        cpu_index.add(f"nvidia-cusparselt-cu{major}", "1.0")
    cpu_index.add("both", "1.0", ["nvidia-cusparselt-cu12", "nvidia-cusparselt-cu13"])
    for card in ("none", "T4"):
        assert (
            "overwrite each other"
            in envgen("make", "--gpu", card, "--os", "linux", "--add", "both", expect=3).err
        )


def test_install_takes_the_cpu_target_only_where_no_other_fits(cpu_index, bundle, monkeypatch):
    from envgen.bundle.record import read_record
    from envgen.environment.preflight import pick_target

    for label, card in (("runner", "none"), ("server", "A100")):
        api.make(api.Target(gpu=card, os="linux"), label=label)
    monkeypatch.setattr(host, "driver_loads", lambda: False)
    machines = [
        Machine(),
        *(Machine((identify(card),), "580.95") for card in ("RTX 3090", "GTX 970")),
    ]
    picked = [pick_target(read_record(bundle).targets, machine).label for machine in machines]
    assert picked == ["runner", "server", "runner"]
