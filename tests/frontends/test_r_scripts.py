"""The real R reads .Renviron and runs install_packages.R. CRAN is a folder of empty packages."""

import io
import random
import re
import tarfile

import pytest

from tests.frontends.conftest import empty_environment, plan_for, write_files

pytestmark = pytest.mark.slow
NEEDS = {
    "keras": "Depends: R (>= 3.6)\nImports: generics (>= 0.0.1), utils,\n tensorflow (>= 2.8.0)\n"
}
HELD = {
    "generics": ["0.1.3"],
    "keras": ["2.15.0", "2.16.1"],
    "tensorflow": ["2.16.0", "2.20.0"],
    "reticulate": ["1.46.0"],
}
# Says how each package is asked for. On Windows, all but "source" means ready-made.
TRACE = """trace("install.packages", where = asNamespace("utils"), print = FALSE, quote(message(
  "asked: ", basename(pkgs), " as ", if (missing(type)) "usual" else type,
  ", compiling ", getOption("install.packages.compile.from.source"))))
"""


@pytest.fixture(scope="module")
def bare_rscript(programs):
    return programs("r-base 4.5.*") / "bin/Rscript"


def test_r_reads_back_any_path_that_connecting_accepts(desk, rscript, tmp_path):
    chance, accepted = random.Random(2), 0
    pieces = ["a b", "é", "日本", "'", "$HOME", "${HOME}", "#", "=", "%", '"', "\\", "~", "&"]
    for number in range(15):
        prefix = tmp_path / f"{number}{''.join(chance.choices(pieces, k=2))}"
        python = empty_environment(prefix, conda=False)
        outcome = desk.run(python, desk.bundle / "connect.py", expect=None)
        if outcome.code:
            assert "R cannot read the path" in outcome.err
        else:
            accepted += 1
            for folder in (desk.project, desk.bundle):
                ask = (rscript, "-e", 'cat(Sys.getenv("RETICULATE_PYTHON"))')
                assert desk.run(*ask, cwd=folder).out == str(python)
            desk.run(python, desk.bundle / "connect.py", "--undo")
    assert accepted > 5


def add_source(folder, name, version):
    folder.mkdir(parents=True, exist_ok=True)
    about = f"Package: {name}\nVersion: {version}\nLicense: MIT\n"
    about += NEEDS.get(name, "")
    with tarfile.open(folder / f"{name}_{version}.tar.gz", "w:gz") as archive:
        for file, text in {"DESCRIPTION": about, "NAMESPACE": ""}.items():
            entry = tarfile.TarInfo(f"{name}/{file}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return about


@pytest.fixture
def with_cran(desk, bare_rscript, tmp_path):
    """Runs a bundle's install script with these packages on offer."""

    def run(held, **options):
        contrib, index = tmp_path / "cran/src/contrib", []
        for name, (*older, newest) in held.items():
            index.append(add_source(contrib, name, newest))
            for version in older:
                add_source(contrib / "Archive" / name, name, version)
        (contrib / "PACKAGES").write_text("\n".join(index))
        (desk.home / ".Rprofile").write_text(
            f'options(repos = c(CRAN = "{(tmp_path / "cran").as_uri()}"))\n{TRACE}'
        )
        (desk.home / "library").mkdir(exist_ok=True)
        library = {"R_LIBS": desk.home / "library"}
        return desk.run(
            bare_rscript, desk.bundle / "install_packages.R", env=library, **options
        ).err

    return run


def test_the_script_moves_r_to_the_pinned_packages_and_back(desk, with_cran):
    assert "R has tensorflow 2.20.0, keras 2.16.1, reticulate 1.46.0." in with_cran(HELD)
    write_files(desk.bundle, plan_for("r-keras", os="windows"))
    assert "R has tensorflow 2.16.0, keras 2.15.0, reticulate 1.46.0." in with_cran(HELD)


def test_only_the_pinned_packages_are_asked_for_as_source(with_cran):
    assert re.findall(r"asked: (.*), compiling never", with_cran(HELD)) == [
        "reticulate as usual",
        "tensorflow_2.20.0.tar.gz as source",
        "generics as usual",
        "keras_2.16.1.tar.gz as source",
    ]


def test_a_reticulate_that_is_too_old_stops_it_with_the_next_step(with_cran):
    assert "update R" in with_cran({**HELD, "reticulate": ["1.24"]}, expect=1)


def test_the_r_test_tells_a_newcomer_what_is_missing(desk, bare_rscript):
    said = desk.run(bare_rscript, desk.bundle / "smoke_test.R", expect=3).out
    assert "keras is not installed" in said
    assert "install_packages.R" in said
