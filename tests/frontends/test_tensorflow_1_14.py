"""Jupyter, Spyder 5.5 and .NET on an old server's TensorFlow."""

import pytest

from tests.frontends import nuget
from tests.frontends.desk import LIST, TRAIN, new_desk, stages
from tests.support.running import run

pytestmark = pytest.mark.slow
TARGET = ("--gpu", "GTX 1080 Ti", "--os", "linux", "--python", "3.7", "--tensorflow", "1.14")
FRONT_ENDS = ("--keras", "2.2.4", "--for", "jupyter", "--for", "spyder=5.5", "--for", "dotnet")


@pytest.fixture(scope="module")
def desk(tmp_path_factory, dotnet):
    with new_desk(tmp_path_factory.mktemp("server")) as made:
        made.envgen("make", *TARGET, *FRONT_ENDS)
        made.install()
        made.variables["PATH"] += f":{dotnet.parent}"
        add_redist(made)
        yield made


def add_redist(desk):
    """In the redist's place, a library that passes on the wheel's own C API."""
    feed, library = desk.home / "feed", desk.home / "libtensorflow.so"
    native = next(
        desk.prefix.glob("lib/python3.7/*/tensorflow/python/_pywrap_tensorflow_internal.so")
    )
    python = next(desk.prefix.glob("lib/libpython3.7*.so"))
    links = ["-Wl,--no-as-needed", python, native, f"-Wl,-rpath,{native.parent}:{python.parent}"]
    run("gcc", "-shared", "-o", library, *links, "-xc", "-", input="")
    nuget.use_only(desk.home, feed)
    nuget.add_binding(feed, "0.14.0")
    files = {"runtimes/linux-x64/native/libtensorflow.so": library.read_bytes()}
    nuget.add_package(feed, "SciSharp.TensorFlow.Redist-Linux-GPU", "1.14.0", files)


@pytest.fixture
def pascal(standin_gpu):
    return {**standin_gpu, "STANDIN_GPU": "GeForce GTX 1080 Ti", "STANDIN_CC": "6.1"}


def test_a_missing_sdk_does_not_read_as_a_pass(desk):
    assert desk.installed.json["untested"] == ["dotnet"]
    assert "NOT TESTED: dotnet: found no .NET SDK" in desk.installed.json["summary"]


def test_another_jupyter_trains_and_lists_the_standin_gpu(desk, other_jupyter, pascal):
    trained = desk.cell(other_jupyter, "tf-gpu", TRAIN)
    assert trained["tensorflow"] == "1.14.0"
    assert trained["result"][-1] < trained["result"][0] / 2
    assert desk.cell(other_jupyter, "tf-gpu", LIST, pascal)["result"] == ["/physical_device:GPU:0"]


def test_every_front_end_computes(desk):
    seen = stages(desk.smoke("--allow-cpu"))
    assert "spyder-kernels 2.5.2" in seen["spyder"]["detail"]
    for name in ("spyder", "jupyter", "dotnet"):
        assert seen[name]["detail"].endswith("computes on the CPU")
    desk.envgen("check")


def test_only_the_launcher_gives_dotnet_the_cuda_and_the_cpu_is_a_failure(desk):
    desk.run("dotnet", "build", "gpu-env/dotnet", "-o", "built", "--disable-build-servers")
    program = ("dotnet", "built/SmokeTest.dll")
    bare = desk.run(*program, env={"ENVGEN_PREFIX": desk.prefix}, expect=1).out
    assert "does not load" in bare
    launched = desk.run(desk.python, "gpu-env/dotnet/launch.py", *program, expect=1).out
    assert f"library: {desk.prefix}/lib/libcudnn.so.7" in launched
    assert "would fall back to the CPU" in launched


def test_the_kernels_list_the_standin_gpu_and_dotnet_finds_it(desk, pascal):
    seen = stages(desk.smoke("--list-only", env=pascal, expect=1))
    for name in ("spyder", "jupyter"):
        assert seen[name]["detail"].endswith("lists 1 GPU")
    # TensorFlow's C API lists a GPU only by opening it, which the stand-in cannot do.
    assert seen["dotnet"]["status"] == "failed"
    assert "cuDevicePrimaryCtx" in seen["dotnet"]["log"]
