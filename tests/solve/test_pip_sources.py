"""Packages that have no wheel are locked without running them, and found in few solves."""

import pytest

from envgen.base import process
from envgen.errors import InputError
from envgen.solve.failures import Unsatisfiable
from tests.index.solving import another_index, solve, versions


def booby_trapped(index, marker, name, version, needs):
    setup = f"open({str(marker)!r}, 'w')"
    index.add_source(name, version, setup, needs, metadata="2.1")


@pytest.fixture
def uv_runs(monkeypatch):
    runs, real = [], process.run

    def run(command, **options):
        runs.append(command)
        return real(command, **options)

    monkeypatch.setattr(process, "run", run)
    return runs


@pytest.mark.parametrize("setting", [None, "UV_INDEX", "PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS"])
def test_no_release_is_built_however_far_uv_steps_back(index, alone, monkeypatch, setting):
    with another_index() as extra:
        source = extra if setting else index
        for major in range(1, 13):
            booby_trapped(source, alone / "RAN", "zqsrc", f"{major}.0", ["numpy<1.0"])
        if setting == "PIP_FIND_LINKS":
            for name, (_, content, _) in extra.wheels.items():
                (alone / name).write_bytes(content)
        if setting:
            monkeypatch.setenv(setting, str(alone) if "FIND" in setting else f"{extra.url}/simple")
        with pytest.raises(Unsatisfiable) as failure:
            solve("zqsrc")
    assert "zqsrc" in failure.value.conflict.involves
    assert "numpy" in failure.value.conflict.mentions
    assert not (alone / "RAN").exists()


def test_the_release_that_fits_is_found_behind_many_that_do_not(index, alone):
    for major in range(1, 20):
        needs = ["six"] if major <= 2 else ["numpy<1.0"]
        booby_trapped(index, alone / "RAN", "zqsrc", f"{major}.0", needs)
    found = solve("zqsrc")
    assert versions(found) == {"zqsrc": "2.0", "six": "1.16.0"}
    assert [file.name for file in found["zqsrc"].files] == ["zqsrc-2.0.tar.gz"]
    assert not (alone / "RAN").exists()


def test_all_packages_without_wheels_are_learned_in_one_pass(index, uv_runs):
    for number in range(12):
        index.add(f"tool{number}", "1.0", [f"old{number}"])
        index.add_source(f"old{number}", "1.0", requires=[f"middle{number}"])
        index.add(f"middle{number}", "1.0", [f"older{number}"])
        index.add_source(f"older{number}", "1.0")
    assert len(solve(*(f"tool{number}" for number in range(12)))) == 48
    assert len(uv_runs) == 2


def test_malformed_metadata_is_repaired(index):
    index.add("oldpandas", "0.24", ["six (>=1.1k)", "tqdm (>= 2 3)"])
    assert versions(solve("oldpandas")) == {"oldpandas": "0.24", "six": "1.16.0", "tqdm": "4.66.0"}


@pytest.mark.parametrize("add", ["add", "add_source"])
def test_a_need_with_an_address_is_not_met_by_a_namesake(index, add):
    getattr(index, add)("tool", "1.0", requires=[f"six @ {index.url}/fork/six-1.0.tar.gz"])
    with pytest.raises(InputError, match='envgen add "six @ http'):
        solve("tool")
    assert not any("fork" in path for path in index.requests)


def test_a_conflict_names_the_constraint_that_takes_part(index):
    index.add("tool", "1.0", ["numpy>=2"])
    with pytest.raises(Unsatisfiable) as failure:
        solve("tool", "six", constraints=("numpy<2",))
    assert failure.value.conflict.involves == ("tool", "numpy")


def test_source_packages_are_solved_offline_after_one_solve(index):
    index.add_source("old", "1.0", requires=["six"])
    online = solve("old")
    index.requests.clear()
    assert solve("old", offline=True) == online
    assert index.requests == []
