"""Rules for Windows and macOS, met here with their errors and names injected."""

import time
from pathlib import Path

import pytest

from envgen.base import folders, process
from envgen.environment import build
from envgen.environment.launching import command_in, require_plain_for_batch
from envgen.environment.preflight import oldest_macos
from envgen.errors import InputError
from envgen.model.lock import Lock, PipFile, PipPackage
from tests.runtime.sandbox import write


@pytest.fixture
def held(tmp_path, monkeypatch):
    """Renames a file that fails with the given Windows errors first. Gives the seconds waited."""
    waited, replace = [], Path.replace
    monkeypatch.setattr(time, "sleep", waited.append)

    def rename(codes):
        def failing(source, place):
            if not codes:
                return replace(source, place)
            error = PermissionError("Access is denied")
            error.winerror = codes.pop()
            raise error

        monkeypatch.setattr(Path, "replace", failing)
        (tmp_path / "old").write_text("kept")
        folders.rename(tmp_path / "old", tmp_path / "new")

    rename.waited = waited
    return rename


def test_a_rename_waits_for_a_virus_scanner(held, tmp_path):
    held([5, 32, 5])
    assert (tmp_path / "new").read_text() == "kept"
    assert sum(held.waited) < 1


@pytest.mark.parametrize(("code", "least", "most"), [(32, 3, 10), (112, 0, 0)])
def test_a_rename_gives_up_and_loses_nothing(held, tmp_path, code, least, most):
    with pytest.raises(PermissionError):
        held([code] * 100)
    assert (tmp_path / "old").read_text() == "kept"
    assert least <= sum(held.waited) <= most


@pytest.mark.parametrize("word", ["a&b", "a|b", "a^b", "%PATH%", "50% of it", 'say "a', "a\nb"])
def test_a_batch_file_is_not_given_what_cmd_would_act_on(word):
    require_plain_for_batch("tool.exe", [word])
    require_plain_for_batch("tool.cmd", ["plain", "salt & pepper"])
    with pytest.raises(InputError, match="batch file"):
        require_plain_for_batch("TOOL.CMD", ["plain", word])


@pytest.mark.parametrize(("folder", "is_taken"), [("WindowsApps", False), ("Programs", True)])
def test_the_microsoft_stores_python_is_passed_over(tmp_path, monkeypatch, folder, is_taken):
    python = tmp_path / "AppData/Local" / folder / "python.exe"
    found = process.run(["echo", python])
    monkeypatch.setattr(process, "run", lambda *_, **__: found)
    assert build._find_python("3.11", tmp_path / "env") == (python if is_taken else None)


def test_the_oldest_macos_is_that_of_the_most_demanding_package():
    def package(*tags):
        return PipPackage("p", "1", tuple(PipFile(f"p-1-py3-none-{t}.whl", "", 0) for t in tags))

    packages = (
        package("macosx_14_0_arm64", "macosx_12_0_arm64"),
        package("macosx_15_0_arm64", "any"),
        package("macosx_10_15_universal2"),
    )
    assert oldest_macos(Lock((), packages, None, None)) == "12.0"


def test_a_command_gets_what_condas_packages_set_on_activation(tmp_path):
    prefix = tmp_path / "my env"
    (prefix / "conda-meta").mkdir(parents=True)
    write(prefix / "conda-meta/history")
    write(prefix / "etc/conda/activate.d/proj.sh", 'export PROJ_DATA="$CONDA_PREFIX/share/proj"')
    _, variables = command_in(prefix, ["true"], tmp_path)
    assert variables["PROJ_DATA"] == f"{prefix}/share/proj"
