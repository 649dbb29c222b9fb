"""Packs, from a loopback index. tests/real/test_living.py packs real environments."""

import hashlib
import random
import shutil
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

import envgen as api
from envgen.bundle import pack as packs
from tests.support.indexes import Index
from tests.support.labs import SHOW, SHOWN, make_lab
from tests.support.packs import serve_conda_files, without_smoke_test
from tests.support.running import advised, contents, edit, envgen

pytestmark = pytest.mark.exhaustive


@pytest.fixture
def served(index, made):
    return serve_conda_files(index)


@pytest.fixture
def pack(served, alone):
    api.add(["six"], sync=False)
    return api.pack(to=alone.parent / "project.pack").file


def downloads(index):
    return [path for path in index.requests if path.endswith((".whl", ".bz2"))]


def test_a_pack_installs_with_no_index_and_no_cache(pack, served, made, alone, monkeypatch):
    served.close()
    shutil.rmtree(alone.parent / "home")
    (elsewhere := alone.parent / "else, where").mkdir()
    monkeypatch.chdir(elsewhere)
    without_smoke_test(monkeypatch)
    api.install(pack, "env", venv=True, allow_cpu=True)
    assert contents(elsewhere / "gpu-env") == contents(made)
    assert sorted(path.name for path in elsewhere.iterdir()) == ["env", "gpu-env"]
    assert envgen("run", "python", "-c", "import six; print(six.__version__)").out == "1.16.0\n"


def test_packing_again_downloads_only_what_the_cache_lacks(pack, served, alone):
    first = hashlib.sha256(pack.read_bytes()).digest()
    next((alone.parent / "home").rglob("downloads/*/six-*")).write_text("damaged")
    served.requests.clear()
    api.pack(to=pack)
    assert downloads(served) == ["/files/six-1.16.0-py3-none-any.whl"]
    assert hashlib.sha256(pack.read_bytes()).digest() == first


@pytest.mark.parametrize("fault", ["cut", "error"])
def test_a_failed_download_leaves_no_pack(served, alone, fault):
    served.fault, served.faulty = fault, "/files/keras"
    assert "cannot download keras" in envgen("pack", "--to", "p", expect=4).err
    assert [path.name for path in alone.iterdir()] == ["gpu-env"]
    served.fault = None
    envgen("pack", "--to", "p")


def test_a_package_with_no_wheel_is_named_and_refused(served):
    served.add_source("old-code", "1.0")
    api.add(["old-code"], sync=False)
    assert "old-code cannot be packed" in envgen("pack", "--to", "p", expect=3).err


def test_the_source_package_that_r_bundles_get_is_packed(served):
    served.add_source("promise", "2.3")
    api.add(["promise"], sync=False)
    with zipfile.ZipFile(api.pack(to="p").file) as packed:
        assert "pip/promise-2.3.tar.gz" in packed.namelist()


def test_a_users_file_and_another_bundle_are_never_replaced(pack, made, alone):
    (alone / "thesis.zip").write_text("mine")
    envgen("pack", "--to", "thesis.zip", expect=2)
    api.remove(["six"], sync=False)
    before = contents(alone)
    assert "--out" in envgen("install", pack, "--force", expect=2).err
    assert contents(alone) == before


def test_two_runs_at_once_each_announce_a_whole_pack(pack, alone, monkeypatch):
    whole, write_pack = pack.read_bytes(), packs.write_pack

    def slowly(*arguments, **named):
        time.sleep(0.3)
        write_pack(*arguments, **named)

    monkeypatch.setattr(packs, "write_pack", slowly)
    (alone / ".p.envgen-part-killed").write_text("half a pack")
    with ThreadPoolExecutor() as pool:
        seen = list(pool.map(lambda _: api.pack(to="p").file.read_bytes(), range(2)))
    assert seen == [whole, whole]
    assert sorted(path.name for path in alone.iterdir()) == ["gpu-env", "p"]


def rewritten(pack, change):
    with zipfile.ZipFile(pack) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(pack, "w") as archive:
        for name, content in change(files).items():
            archive.writestr(name, content)


def link(name):
    entry = zipfile.ZipInfo(name)
    entry.external_attr = 0o120777 << 16
    return entry


SIX = "pip/six-1.16.0-py3-none-any.whl"
CHANGES = {
    **{
        name: lambda f, name=name: {**f, name: b"x"}
        for name in ("../up", "/abs", "pip/../../up", "C:/x", "pip\\..\\x", "bundle/extra.pth")
    },
    "link": lambda f: {**f, link("pip/link"): b"/etc"},
    "wheel": lambda f: {**f, SIX: f[SIX] + b"x"},
    "missing": lambda f: {name: f[name] for name in f if name != SIX},
    "script": lambda f: {**f, "bundle/smoke_test.py": b"print()"},
    "manifest": lambda f: {**f, "bundle/envgen.yml": b"gpu: T4"},
    "index": lambda f: {**f, "envgen-pack.json": b"[]"},
}


def test_a_damaged_or_hostile_pack_is_refused_before_anything_is_written(pack, made, alone):
    good, chance = pack.read_bytes(), random.Random(1)
    shutil.rmtree(made)
    listed = lambda: sorted(alone.parent.rglob("*"))  # noqa: E731
    before = listed()
    faults = [lambda change=change: rewritten(pack, change) for change in CHANGES.values()]
    faults += [lambda: pack.write_bytes(good[: chance.randrange(len(good))])] * 20
    for fault in faults:
        pack.write_bytes(good)
        fault()
        with pytest.raises(api.InputError, match="pack"):
            api.install(pack, "env", venv=True, allow_cpu=True)
        assert listed() == before


def test_no_changed_byte_is_a_traceback_or_goes_unnoticed(pack):
    good, whole, chance = pack.read_bytes(), packs.read_pack(pack), random.Random(2)
    for _ in range(150):
        # The table of contents is at the end.
        at = chance.choice([chance.randrange(len(good)), len(good) - chance.randrange(1, 3000)])
        pack.write_bytes(good[:at] + bytes([good[at] ^ chance.randrange(1, 256)]) + good[at + 1 :])
        try:
            assert packs.read_pack(pack) == whole
        except api.InputError as error:
            assert "pack" in error.message


def test_a_damaged_pack_is_made_again_and_installed_as_advised(pack, smoke, alone, monkeypatch):
    pack.write_bytes(pack.read_bytes()[:-100])
    again = advised(envgen("install", pack, expect=2), "pack")
    _, name = advised(envgen(*again, "--to", "my project.pack"), "install")
    (elsewhere := alone.parent / "elsewhere").mkdir()
    shutil.copy(name, elsewhere)
    monkeypatch.chdir(elsewhere)
    assert api.install(name, "env", venv=True, allow_cpu=True).ok


class TestOwnSources:
    @pytest.fixture
    def lab(self, index, alone, monkeypatch):
        without_smoke_test(monkeypatch)
        private = Index()
        make_lab(alone, serve_conda_files(index), private)
        (alone / ".env").write_text("KEY=quietword")
        yield private
        private.close()

    def cut_off(self, index, lab, alone):
        index.close()
        lab.close()
        for folder in ("home", "fork"):
            shutil.rmtree(alone.parent / folder)

    def test_the_pack_alone_installs_them_with_no_network(self, lab, index, alone, monkeypatch):
        before = contents(alone)
        pack = api.pack(to=alone.parent / "lab.pack").file
        assert {p: data for p, data in contents(alone).items() if "pycache" not in p} == before
        assert b"quietword" not in pack.read_bytes()
        assert str(alone).encode() not in pack.read_bytes()
        self.cut_off(index, lab, alone)
        shutil.rmtree(alone)
        (elsewhere := alone.parent / "elsewhere").mkdir()
        monkeypatch.chdir(elsewhere)
        api.install(pack, "env", venv=True, allow_cpu=True)
        ran = envgen("run", "python", "-c", SHOW)
        assert (ran.out, ran.err) == (SHOWN, "")
        assert api.sync().changes == ()

    def test_beside_its_folder_a_package_stays_editable(self, lab, index, alone):
        pack = api.pack(to=alone.parent / "lab.pack").file
        self.cut_off(index, lab, alone)
        api.install(pack, "env", venv=True, allow_cpu=True)
        (alone / "src/own.py").write_text("V = 'edited'")
        assert envgen("run", "python", "-c", SHOW).out == SHOWN.replace("own", "edited")

    def test_only_an_editable_package_may_fail_to_build(self, lab, alone):
        (alone / "backend.py").write_text("raise SystemExit(1)")
        assert "cannot build own" in envgen("pack", "--to", "../p").err
        (alone / "our tools/backend.py").write_text("raise SystemExit(1)")
        assert "cannot build tool" in envgen("pack", "--to", "../q", expect=4).err

    def test_a_link_out_of_a_package_is_refused(self, lab, alone):
        (alone / "our tools/src/key.py").symlink_to(alone / ".env")
        assert "key.py is a link" in envgen("pack", "--to", "../p", expect=2).err
        assert not (alone.parent / "p").exists()

    def test_code_compiled_for_another_machine_is_refused(self, lab, alone):
        edit(alone / "our tools/backend.py", "1.0-py3-none-any", "1.0-cp37-cp37m-win_amd64")
        assert "compiled code" in envgen("pack", "--to", "../p", expect=3).err
