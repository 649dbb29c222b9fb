"""Which Python real R and reticulate start, in and below projects. TensorFlow is a pretend one."""

import io
import shutil
import zipfile

import pytest

from envgen.bundle.runtime import hook_wheel
from tests.frontends.conftest import empty_environment, plan_for, write_files
from tests.frontends.desk import Desk
from tests.runtime.sandbox import write
from tests.support.running import run

pytestmark = pytest.mark.install
ASK = 'cat("prefix:", reticulate::import("tensorflow")$prefix)'


@pytest.fixture
def desk(tmp_path, rscript):
    """Project `first` is installed as r-tensorflow, on which reticulate falls back."""
    made = Desk(tmp_path, [rscript])
    made.variables["RETICULATE_USE_MANAGED_VENV"] = "no"
    made.first = project(made.home / "first")
    made.fallback = install(made, made.first, made.home / ".virtualenvs/r-tensorflow")
    project(made.project)
    return made


def project(folder):
    write_files(folder / "gpu-env", plan_for("r-keras"))
    write(folder / "gpu-env/envgen.yml")
    (folder / "analysis/2024").mkdir(parents=True)
    return folder


def install(desk, folder, prefix):
    python = empty_environment(prefix, conda=False)
    site = next(prefix.glob("lib/python*/site-packages"))
    (site / "envgen_hook.py").unlink()
    zipfile.ZipFile(io.BytesIO(hook_wheel({"platform": "linux"})[2])).extractall(site)
    write(site / "tensorflow.py", "from sys import prefix")
    desk.run(python, folder / "gpu-env/connect.py")
    return prefix


def prefix_in(desk, folder, *flags, **options):
    return desk.run("Rscript", *flags, "-e", ASK, cwd=folder, **options).out.split("prefix: ")[1]


def refusal_in(desk, folder, *flags):
    return desk.run("Rscript", *flags, "-e", ASK, cwd=folder, expect=1).err


def test_each_project_gets_its_own_from_any_folder_below(desk):
    install(desk, desk.project, desk.prefix)
    assert prefix_in(desk, desk.project / "analysis/2024") == str(desk.prefix)
    assert prefix_in(desk, desk.first / "analysis") == str(desk.fallback)
    assert prefix_in(desk, desk.home) == str(desk.fallback)
    # As `envgen run --prefix` does it.
    chosen = install(desk, project(desk.home / "other"), desk.home / "other-env")
    shutil.rmtree(chosen / "etc")
    variables = {"VIRTUAL_ENV": chosen, "RETICULATE_PYTHON": chosen / "bin/python"}
    assert prefix_in(desk, desk.project / "analysis", env=variables) == str(chosen)


def test_a_project_that_is_not_installed_stops_whoever_made_the_fallback(desk):
    shutil.rmtree(next(desk.fallback.glob("lib/*/site-packages/envgen_hook")))
    next(desk.fallback.glob("lib/*/site-packages/envgen_hook.pth")).unlink()
    for folder in (desk.project, desk.project / "analysis"):
        assert "`envgen run Rscript`" in refusal_in(desk, folder)


def test_where_r_reads_no_profile_the_other_projects_environment_refuses(desk):
    install(desk, desk.project, desk.prefix)
    assert "`envgen run Rscript`" in refusal_in(desk, desk.project / "analysis", "--vanilla")
    assert prefix_in(desk, desk.first / "analysis", "--vanilla") == str(desk.fallback)


def test_a_moved_project_keeps_its_environment_and_a_copy_does_not_get_it(desk):
    copy = shutil.copytree(desk.first, desk.home / "copy")
    assert "`envgen install`" in refusal_in(desk, copy)
    moved = desk.first.rename(desk.home / "moved")
    assert prefix_in(desk, moved / "analysis") == str(desk.fallback)


def test_a_tracked_renviron_and_a_profile_of_the_projects_own(desk):
    write(desk.project / ".Renviron", "LAB=1\n")
    write(desk.project / ".Rprofile", "options(lab = 1)\n")
    run("git", "init", cwd=desk.project)
    run("git", "add", "-A", cwd=desk.project)
    install(desk, desk.project, desk.prefix)
    for folder in (desk.project, desk.project / "analysis"):
        assert prefix_in(desk, folder) == str(desk.prefix)
