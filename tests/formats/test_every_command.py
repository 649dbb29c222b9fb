"""Every command, on what the earlier releases stored.

installable.zip has a bundle by each of the first two releases, and the second's packs of both. They
were made for Python 3.11 from a loopback index. Never remake it.
"""

import sys
import zipfile

import pytest

import envgen as api
from envgen.bundle.record import read_record
from tests.formats.test_format_1 import FORMATS
from tests.support.packs import serve_conda_files, without_smoke_test
from tests.support.running import contents, envgen

RELEASES = pytest.mark.parametrize("release", ["first", "second"])
INSTALLS = [
    pytest.mark.exhaustive,
    pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="they are locked for Python 3.11"),
]


@pytest.fixture
def project(index, alone, monkeypatch, release):
    with zipfile.ZipFile(FORMATS / "installable.zip") as archive:
        archive.extractall(alone)
    serve_conda_files(index)
    index.add("pen", "1.0", files={"pen.py": "V = 1"})
    index.add("ink", "1.0", files={"ink.py": "V = 2"})
    index.add("six", "1.17.0")
    monkeypatch.chdir(alone / release)
    return alone / release


def versions(bundle):
    (target,) = read_record(bundle).targets
    return {**target.lock.pip_versions, "conda": target.lock.conda}


@RELEASES
def test_commands_that_only_read_leave_its_bytes_alone(project):
    before = contents(project)
    assert api.make().written == ()
    assert envgen("plan", "--json").json["targets"][0]["python"] == "3.11"
    assert {found.severity for found in api.check()} <= {"info"}
    assert "tqdm" in envgen("list").out
    assert [change.new for change in api.update(dry_run=True).changes] == ["1.17.0"]
    assert api.pack(to=project.parent / "new.pack").packages == 24
    assert contents(project) == before


@RELEASES
def test_each_edit_moves_only_its_own_pin(project):
    bundle = project / "gpu-env"
    before = versions(bundle)
    api.add(["ink"], sync=False)
    assert versions(bundle) == {**before, "ink": "1.0"}
    api.remove(["ink"], sync=False)
    api.update(refresh=True)
    assert versions(bundle) == before
    api.update(packages=["six"])
    assert (versions(bundle), api.check()) == ({**before, "six": "1.17.0"}, [])


@RELEASES
class TestInAnEnvironment:
    pytestmark = INSTALLS

    def test_it_is_installed_used_synced_and_uninstalled(self, project, monkeypatch):
        without_smoke_test(monkeypatch)
        before, env = contents(project / "gpu-env"), project / "env"
        api.install(prefix=env, venv=True, allow_cpu=True)
        assert envgen("run", "python", "-c", "import pen; print(pen.V)").out == "1\n"
        next(env.rglob("pen.py")).unlink()
        api.sync()
        assert {found.severity for found in api.check(prefix=env)} <= {"info"}
        assert contents(project / "gpu-env") == before
        api.add(["ink"])
        assert envgen("run", "python", "-c", "import pen, ink; print(ink.V)").out == "2\n"
        api.uninstall()
        assert not env.exists()

    def test_its_pack_installs_with_no_index(self, project, release, index, monkeypatch):
        without_smoke_test(monkeypatch)
        index.close()
        (elsewhere := project.parent / "elsewhere").mkdir()
        monkeypatch.chdir(elsewhere)
        api.install(project.parent / f"{release}.pack", "env", venv=True, allow_cpu=True)
        assert contents(elsewhere / "gpu-env") == contents(project / "gpu-env")
        assert envgen("run", "python", "-c", "import pen; print(pen.V)").out == "1\n"
