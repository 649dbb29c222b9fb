"""connect.py and its callers, on a real Python that has no TensorFlow."""

import json
import random
import shutil
from types import SimpleNamespace

import pytest

from envgen.base.data import TEMPLATES
from envgen.environment.connect import connections, disconnect
from envgen.frontends.rendering import connect_script
from envgen.report import QUIET
from tests.frontends.conftest import empty_environment, plan_for, write_files
from tests.runtime.sandbox import write
from tests.runtime.test_build import newer_than_python_35
from tests.support.running import contents

KERNELS = ".local/share/jupyter/kernels"


def connect(desk, *flags, python=None, **options):
    return desk.run(python or desk.python, desk.bundle / "connect.py", *flags, **options)


def users_files(desk):
    return {**contents(desk.home), **contents(desk.project)}


def kernel(desk, name="r-tensorflow"):
    return desk.home / KERNELS / name / "kernel.json"


def test_connecting_says_what_it_changed_and_repeats_quietly(desk):
    said = connect(desk).out
    assert f"Created {desk.project / '.Renviron'}" in said
    assert f"Created {kernel(desk)}" in said
    assert f"enter {desk.python} and" in said
    assert json.loads(kernel(desk).read_text())["argv"][0] == str(desk.python)
    lines = (desk.project / ".Renviron").read_text().splitlines()
    assert f'RETICULATE_PYTHON="{desk.python}"' in lines
    assert f'RETICULATE_CONDA="{desk.prefix}/bin/micromamba"' in lines
    assert "RETICULATE_USE_MANAGED_VENV=no" in lines
    assert "No file was changed" in connect(desk).out


def test_a_dry_run_changes_nothing(desk):
    before = users_files(desk)
    assert "Would create" in connect(desk, "--dry-run").out
    assert users_files(desk) == before


def test_any_text_survives_connecting_twice_and_undoing():
    script = {"__name__": "connect"}
    exec(connect_script({}), script)
    chance = random.Random(4)
    pieces = [
        b"\n",
        b"\r\n",
        b"\r",
        b"A=1",
        b"# >>>",
        b"\xe9",
        b"\xef\xbb\xbf",
        b" ",
        b"# <<< envgen <<<",
    ]
    for _ in range(3000):
        own = b"".join(chance.choices(pieces, k=chance.randrange(7)))
        once = script["with_block"]("f", own, [b"B=2"], "envgen-1")
        assert once.startswith(own)
        assert script["with_block"]("f", once, [b"B=2"], "envgen-1") == once
        assert script["without_block"](once, "envgen-2") == once
        assert script["without_block"](once, "envgen-1") == own


def test_lines_added_later_survive_undoing(desk):
    path = desk.project / ".Renviron"
    path.write_bytes(b"FIRST=1")
    connect(desk)
    path.write_bytes(path.read_bytes() + b"LATER=2\n")
    connect(desk, "--undo")
    assert path.read_bytes() == b"FIRST=1\nLATER=2\n"


def test_a_linked_private_file_stays_so(desk):
    real = desk.home / "dotfile"
    real.touch(mode=0o600)
    (desk.project / ".Renviron").symlink_to(real)
    connect(desk)
    assert "RETICULATE_PYTHON" in real.read_text()
    assert real.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("content", "cause"),
    [("A=1\n".encode("utf-16"), "Save it as UTF-8"), (b"# >>> envgen-1\nMINE=1\n", "without its")],
)
def test_a_file_that_cannot_be_edited_safely_is_left_alone(desk, content, cause):
    (desk.project / ".Renviron").write_bytes(content)
    outcome = connect(desk, expect=1)
    assert cause in outcome.err
    assert "Start R" not in outcome.out
    assert (desk.project / ".Renviron").read_bytes() == content
    assert kernel(desk).exists()


def test_hiding_the_home_renviron_keeps_the_library_and_copies_no_secret(desk):
    (desk.home / ".Renviron").write_text("R_LIBS_USER=~/rlib\nGITHUB_PAT=hunter2\n")
    outcome = connect(desk)
    written = (desk.project / ".Renviron").read_text()
    assert "R_LIBS_USER=~/rlib" in written
    assert "GITHUB_PAT" in outcome.err
    assert "hunter2" not in written + outcome.out + outcome.err


def test_whatever_would_shadow_the_environment_is_named(desk):
    (desk.home / ".virtualenvs/r-tensorflow").mkdir(parents=True)
    (desk.project / ".Rprofile").write_text("# use_python()\nreticulate::use_condaenv('old')\n")
    said = connect(desk, env={"KERAS_PYTHON": "/other", "R_ENVIRON_USER": "/x"}).err
    for shadow in (".virtualenvs/r-tensorflow", "use_condaenv", "KERAS_PYTHON", "R_ENVIRON_USER"):
        assert shadow in said
    assert f'KERAS_PYTHON="{desk.python}"' in (desk.project / ".Renviron").read_text()


@pytest.mark.parametrize(
    ("place", "label", "marker", "project"),
    [
        ("gpu-env/laptop", "laptop", None, "."),
        ("envs/gpu", None, "study.Rproj", "."),
        ("envs/gpu", None, None, "envs"),
        ("repo", None, "repo/.git", "repo"),
    ],
)
def test_the_project_is_the_one_around_the_bundle(desk, place, label, marker, project):
    desk.bundle = desk.project / place
    write_files(desk.bundle, plan_for("r-keras", label=label))
    if marker:
        (desk.project / marker).touch()
    connect(desk, cwd=desk.home)
    assert list(desk.project.rglob(".Renviron")) == [desk.project / project / ".Renviron"]


def test_somebody_elses_kernel_is_kept(desk):
    kernel(desk).parent.mkdir(parents=True)
    kernel(desk).write_text('{"argv": ["python"]}')
    before = users_files(desk)
    connect(desk)
    assert kernel(desk).read_text() == '{"argv": ["python"]}'
    assert len(list((desk.home / KERNELS).iterdir())) == 2
    connect(desk, "--undo")
    assert users_files(desk) == before


def test_another_projects_kernel_is_kept_even_while_its_python_is_away(desk, tmp_path):
    connect(desk)
    first = kernel(desk).read_text()
    desk.prefix.rename(tmp_path / "unmounted")
    other = empty_environment(tmp_path / "r-tensorflow-thesis", conda=False)
    assert 'r-tensorflow-thesis".' in connect(desk, python=other).out
    connect(desk, "--undo", python=other)
    assert kernel(desk).read_text() == first


def test_the_users_changes_to_the_kernel_are_kept(desk):
    connect(desk)
    edited = json.loads(kernel(desk).read_text())
    edited["env"]["CUDA_VISIBLE_DEVICES"] = "1"
    edited["argv"].append("--debug")
    kernel(desk).write_text(json.dumps(edited))
    connect(desk)
    assert json.loads(kernel(desk).read_text()) == edited


def test_undoing_one_environment_leaves_the_other_connected(desk, tmp_path):
    other = empty_environment(tmp_path / "other", conda=False)
    connect(desk)
    assert "replaces it" in connect(desk, python=other).err
    connect(desk, "--undo")
    written = (desk.project / ".Renviron").read_text()
    assert f'RETICULATE_PYTHON="{other}"' in written
    assert "RETICULATE_CONDA" not in written
    (left,) = (desk.home / KERNELS).glob("*/kernel.json")
    assert json.loads(left.read_text())["argv"][0] == str(other)


def test_rstudios_openssl_is_not_mentioned_without_rstudio(desk, monkeypatch):
    script = {"__name__": "connect"}
    exec(connect_script({"r": {}}), script)
    script["_RSTUDIO_FOLDERS"] = ()
    monkeypatch.setenv("PATH", str(desk.home))
    monkeypatch.setattr("sys.base_prefix", str(desk.home))
    script["_SYSTEM_CRYPTO"] = [str(write(desk.home / "lib/libcrypto.so.3"))]
    warned = []
    job = SimpleNamespace(python="/bin/false", warn=warned.append)
    script["warn_of_openssl"](job)
    assert warned == []
    write(desk.home / "rstudio").chmod(0o755)
    script["warn_of_openssl"](job)
    assert "LD_PRELOAD" in warned[0]


def test_another_python_is_refused(desk):
    outcome = desk.run(desk.python, "-S", desk.bundle / "connect.py", expect=2)
    assert "not the environment's Python" in outcome.err


class TestFromEnvgen:
    @pytest.fixture(autouse=True)
    def at_home(self, desk, monkeypatch):
        for name in ("XDG_DATA_HOME", "JUPYTER_DATA_DIR"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("HOME", str(desk.home))

    def reinstall(self, desk, then=None):
        with connections(desk.bundle, desk.prefix, QUIET) as connect_now:
            shutil.rmtree(desk.prefix)
            empty_environment(desk.prefix)
            connect_now()
            if then:
                raise then

    def test_uninstalling_after_a_rebuild_needs_no_bundle_and_no_python(self, desk):
        (desk.home / "second").mkdir()
        connect(desk, "--project", desk.home / "second")
        self.reinstall(desk)
        assert len(list(desk.home.parent.rglob(".Renviron"))) == 2
        shutil.rmtree(desk.bundle)
        desk.python.unlink()
        disconnect(desk.prefix, QUIET)
        assert users_files(desk) == {}

    @pytest.mark.parametrize("kept", ["jupyter", "python"])
    def test_a_dropped_front_end_is_disconnected(self, desk, kept):
        self.reinstall(desk)
        shutil.rmtree(desk.bundle)
        write_files(desk.bundle, plan_for(kept, name="r-tensorflow"))
        self.reinstall(desk)
        assert not (desk.project / ".Renviron").exists()
        assert kernel(desk).exists() == (kept == "jupyter")

    def test_a_renamed_environment_keeps_one_kernel(self, desk):
        self.reinstall(desk)
        write_files(desk.bundle, plan_for("jupyter", name="Études"))
        self.reinstall(desk)
        assert [path.name for path in (desk.home / KERNELS).iterdir()] == ["_tudes"]

    @pytest.mark.parametrize("connected", [False, True])
    def test_a_failed_install_puts_the_users_files_back(self, desk, connected):
        (desk.project / ".Renviron").write_text("MINE=1\n")
        if connected:
            self.reinstall(desk)
            write_files(desk.bundle, plan_for("jupyter", tensorflow="2.10", name="r-tensorflow"))
        before = users_files(desk)
        with pytest.raises(KeyboardInterrupt):
            self.reinstall(desk, then=KeyboardInterrupt)
        assert users_files(desk) == before


def test_the_scripts_parse_as_python_35():
    sources = sorted((TEMPLATES / "frontends").rglob("*.py"))
    assert sources
    assert [path for path in sources if newer_than_python_35(path.read_text())] == []
