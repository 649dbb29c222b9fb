import re
import sys
import tomllib

import pytest
from packaging.pylock import Pylock
from uv import find_uv_bin

from tests.support.indexes import wheel_bytes
from tests.support.running import LINUX, WINDOWS, envgen, pins, run

EVERY = [f"--export={name}" for name in ("pylock", "explicit", "dockerfile", "apptainer")]


def test_uv_installs_the_pylock_from_another_folder(index, bundle, alone):
    envgen("make", *LINUX, "--python", "{}.{}".format(*sys.version_info), "--export", "pylock")
    Pylock.from_dict(tomllib.loads((bundle / "pylock.toml").read_text()))
    install = (find_uv_bin(), "pip", "install", "--python", sys.executable, "--target", "site")
    run(*install, "-r", bundle / "pylock.toml")
    installed = {path.stem.replace("_", "-") for path in (alone / "site").glob("*.dist-info")}
    assert installed == {"-".join(pin) for pin in pins(bundle / "requirements.txt").items()}


def test_exports_are_saved_checked_and_removed_with_their_key(index, bundle):
    envgen("make", *LINUX, *EVERY)
    (bundle / "Dockerfile").write_text("FROM scratch\n")
    assert "Dockerfile" in envgen("check", expect=1).out
    envgen("make", "--export", "explicit")
    lines = (bundle / "conda-explicit.txt").read_text().partition("@EXPLICIT\n")[2].splitlines()
    assert [line.split("/")[-1].split("-")[0] for line in lines] == ["python", "setuptools", "pip"]
    assert not (bundle / "pylock.toml").exists()


def test_uv_is_refused_where_cuda_comes_from_conda(index, bundle):
    index.add_conda("linux-64", "cudatoolkit", "11.2.2")
    index.add_conda("linux-64", "cudnn", "8.1.0.77")
    options = (*LINUX, "--tensorflow", "2.10", "--cuda-from", "conda")
    assert "--export pixi" in envgen("make", *options, "--export", "uv", expect=3).err
    assert not bundle.exists()


@pytest.mark.parametrize("export", ["uv", "pixi"])
def test_a_package_whose_place_cannot_be_stated_is_not_exported_by_name(index, alone, export):
    (alone / "ours-1.0-py3-none-any.whl").write_bytes(wheel_bytes("ours", "1.0"))
    command = ("make", *LINUX, "--add", "ours", "--export", export)
    assert "--index NAME=URL" in envgen(*command, env={"UV_FIND_LINKS": alone}, expect=3).err


def test_docker_is_told_the_targets_processor(index, bundle):
    envgen("make", *LINUX, "--export", "dockerfile")
    assert "docker build --platform linux/amd64 " in (bundle / "README.md").read_text()


def test_a_container_for_windows_is_refused(alone):
    assert "--os linux" in envgen("plan", *WINDOWS, "--export", "dockerfile", expect=2).err


def test_a_container_without_its_cuda_is_refused(alone):
    error = envgen("plan", *LINUX, "--tensorflow", "1.12", "--export", "apptainer", expect=3).err
    assert "CUDA installed by hand" in error


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    envgen("make", *LINUX, *EVERY, "--out", folder, env={"UV_HTTP_TIMEOUT": "180"})
    return folder


@pytest.mark.slow
class TestRealConsumers:
    def test_micromamba_installs_the_explicit_lock(self, exported, tools, tmp_path):
        create = ("micromamba", "create", "-y", "-p", tmp_path / "env")
        run(*create, "-f", exported / "conda-explicit.txt", env=tools)
        assert "python 3.13" in run(tmp_path / "env/bin/python", "-m", "pip", "--version").out

    def test_the_dockerfile_passes_a_linter_and_copies_files_that_exist(self, exported, tools):
        lint = ("npx", "--yes", "dockerfile-utils@0.16.3", "lint")
        assert run(*lint, exported / "Dockerfile", env=tools).out.strip() == ""
        lines = (exported / "Dockerfile").read_text().splitlines()
        copied = [w for line in lines if line.startswith("COPY") for w in line.split()[1:-1]]
        assert {w for w in copied if not (exported / w).exists()} == {
            "--chown=$MAMBA_USER:$MAMBA_USER"
        }

    def test_the_slurm_script_passes_shellcheck(self, exported, tools):
        assert run("shellcheck", exported / "smoke_test.sbatch", env=tools).out == ""

    def test_apptainer_reads_the_definition_and_copies_its_files(self, exported, tools, tmp_path):
        """On an empty base, and without its %post section, so that no image is downloaded."""
        text = (exported / "apptainer.def").read_text()
        post = re.search(r"(?s)%post\n(.*?)\n\n", text)
        assert run("shellcheck", "--shell=sh", "-", input=post[1], env=tools).out == ""
        empty = re.sub(r"Bootstrap: docker\nFrom: .*", "Bootstrap: scratch", text)
        (tmp_path / "empty.def").write_text(empty.replace(post[0], ""))
        build = ("apptainer", "build", "--sandbox", tmp_path / "image")
        run(*build, tmp_path / "empty.def", cwd=exported, env=tools)
        assert (tmp_path / "image/opt/bundle/smoke_test.py").is_file()
        assert list((tmp_path / "image/opt/bundle/hook").glob("*.whl"))
