import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from uv import find_uv_bin

from envgen.base.network import read_network
from envgen.catalog.platforms import platform_of
from envgen.solve.conda import CondaRequest, install_conda, solve_conda
from tests.support.running import LINUX, pins, run

ROOT = Path(__file__).parents[2]
needs_git = pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")
OLDEST_PYTHON, NEWEST_PYTHON = "3.11", "3.14"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "hatchling", "build", "-d", folder, cwd=ROOT)
    sources = {"wheel": "*.whl", "sdist": "*.tar.gz"}
    files = {kind: next(folder.glob(pattern)) for kind, pattern in sources.items()}
    return {**files, "git": f"git+{ROOT.as_uri()}"}


@needs_git
def test_the_wheel_holds_every_tracked_module_template_and_matrix(built):
    tracked = run("git", "ls-files", "envgen", "templates", "matrices", cwd=ROOT).out.split()
    expected = {path if path.startswith("envgen/") else f"envgen/_data/{path}" for path in tracked}
    with zipfile.ZipFile(built["wheel"]) as wheel:
        assert expected - set(wheel.namelist()) == set()


@pytest.fixture(scope="module")
def pythons(tmp_path_factory):
    found, network = {}, read_network()
    for version in (OLDEST_PYTHON, NEWEST_PYTHON):
        prefix = tmp_path_factory.mktemp("python")
        layer = solve_conda(
            CondaRequest(platform_of("linux"), (f"python {version}.*",), glibc="2.28"), network
        )
        install_conda(layer.packages, platform_of("linux"), prefix, network)
        found[version] = prefix / "bin/python"
    return found


@needs_git
@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "sdist", "git"])
@pytest.mark.parametrize("tool", ["pip", "pipx", "uv"])
def test_an_installed_envgen_makes_a_bundle_with_nothing_on_path(
    built, pythons, tmp_path, tool, source
):
    python = pythons[NEWEST_PYTHON if source == "wheel" else OLDEST_PYTHON]
    if tool == "pip":
        run(python, "-m", "venv", tmp_path)
        run(tmp_path / "bin/python", "-m", "pip", "install", built[source])
    elif tool == "pipx":
        env = {f"PIPX_{key}": tmp_path / key.lower() for key in ("HOME", "MAN_DIR")}
        env |= {"PIPX_BIN_DIR": tmp_path / "bin", "UV_SYSTEM_CERTS": "1"}
        run(sys.executable, "-m", "pipx", "install", "--python", python, built[source], env=env)
    else:
        env = {"UV_TOOL_DIR": tmp_path / "tools", "UV_TOOL_BIN_DIR": tmp_path / "bin"}
        install = (find_uv_bin(), "tool", "install", "--system-certs", "--python", python)
        run(*install, built[source], env=env)
    bare = {"PATH": "", "UV_HTTP_TIMEOUT": "180"}
    run(tmp_path / "bin/envgen", "make", *LINUX, "--for", "jupyter", cwd=tmp_path, env=bare)
    assert pins(tmp_path / "gpu-env/requirements.txt")["tensorflow"] == "2.22.0"
    shutil.rmtree(tmp_path)


@needs_git
@pytest.mark.slow
def test_envgen_itself_installs_from_a_folder_of_wheels(pythons, tmp_path):
    """The route of docs/installing.md, for a machine with no network."""
    python, wheels = pythons[OLDEST_PYTHON], tmp_path / "wheels"
    for name in ("online", "offline"):
        run(python, "-m", "venv", tmp_path / name)
    run(tmp_path / "online/bin/python", "-m", "pip", "wheel", ROOT, "--wheel-dir", wheels)
    options = ("--no-index", "--no-cache-dir", "--find-links", wheels)
    run(tmp_path / "offline/bin/python", "-m", "pip", "install", *options, "tf-envgen")
    assert "TensorFlow" in run(tmp_path / "offline/bin/envgen", "plan", *LINUX).out
