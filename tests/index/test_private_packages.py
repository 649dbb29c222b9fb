"""A private package comes from its own place, and keeps it. The public index has a namesake."""

from dataclasses import replace

import pytest

from envgen.base.network import read_network
from envgen.errors import EnvgenError, InputError, ToolError
from envgen.index.locked import locked_file
from envgen.model.lock import LOCAL_FOLDER
from envgen.solve.failures import Unsatisfiable
from envgen.target.dependency import FromIndex
from envgen.target.options import Index
from tests.index.solving import another_index, solve, versions


@pytest.fixture
def lab(index):
    index.add("toolz", "1.2.0")
    with another_index() as private:
        yield private


def name_it(setting, lab, alone, monkeypatch):
    """Returns what a lock should record."""
    if setting.endswith("FIND_LINKS"):
        (alone / "wheels").mkdir()
        for name, (_, content, _) in lab.wheels.items():
            (alone / "wheels" / name).write_bytes(content)
        monkeypatch.setenv(setting, "wheels")
        return LOCAL_FOLDER
    monkeypatch.setenv(setting, f"{lab.url}/simple")
    return f"{lab.url}/simple"


SETTINGS = ["PIP_EXTRA_INDEX_URL", "UV_INDEX", "PIP_FIND_LINKS", "UV_FIND_LINKS"]


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("version", ["0.1", "1.2.0", "99.0"])
def test_the_users_own_beats_a_public_namesake(lab, alone, monkeypatch, setting, version):
    lab.html = True
    lab.add("toolz", version, ["helper"], files={"ours.py": ""})
    lab.add("helper", "1.0", ["six"])
    recorded = name_it(setting, lab, alone, monkeypatch)
    found = solve("toolz", as_of="2021-01-01")
    assert versions(found) == {"toolz": version, "helper": "1.0", "six": "1.16.0"}
    assert [found[name].index for name in ("toolz", "helper", "six")] == [recorded, recorded, None]
    content = lab.wheels[f"toolz-{version}-py3-none-any.whl"][1]
    assert found["toolz"].files[0].size == len(content)
    assert locked_file(found["toolz"], read_network(), alone).read_bytes() == content
    assert str(alone) not in repr(found)


@pytest.mark.parametrize("setting", ["PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS"])
def test_a_copy_of_a_public_package_changes_nothing(lab, index, alone, monkeypatch, setting):
    lab.add("numpy", "1.26.4")
    lab.add("tqdm", "4.66.0+cpu")
    public = solve("numpy", "tqdm")
    name_it(setting, lab, alone, monkeypatch)
    assert solve("numpy", "tqdm") == public


def test_an_undated_private_package_lifts_no_date(lab, index, alone, monkeypatch):
    lab.dated = False
    lab.add("corpkit", "1.0", ["six"])
    index.add("six", "9.0", uploaded="2030-01-01T00:00:00Z")
    name_it("PIP_EXTRA_INDEX_URL", lab, alone, monkeypatch)
    assert versions(solve("corpkit", as_of="2026-12-10")) == {"corpkit": "1.0", "six": "1.16.0"}


def test_a_named_index_alone_serves_its_packages_and_no_others(lab, index, monkeypatch):
    lab.login = "ada:s3cret"
    lab.add("toolz", "0.1")
    lab.add("six", "99.0")
    index.add("tool", "1.0", ["toolz", "six"])
    named = [Index("my-lab", f"{lab.url}/simple", ("toolz",))]
    with pytest.raises(
        ToolError, match=r"(?s)toolz comes from the index my-lab.*UV_INDEX_MY_LAB_P"
    ):
        solve("tool", indexes=named)
    monkeypatch.setenv("UV_INDEX_MY_LAB_USERNAME", "ada")
    monkeypatch.setenv("UV_INDEX_MY_LAB_PASSWORD", "s3cret")
    found = solve("tool", indexes=named)
    assert versions(found) == {"tool": "1.0", "toolz": "0.1", "six": "1.16.0"}
    assert found["toolz"].source == FromIndex("my-lab")
    assert "/simple/toolz/" not in index.requests


def test_a_named_index_that_lacks_its_package_is_a_conflict(lab):
    with pytest.raises(Unsatisfiable, match="toolz is taken only from http"):
        solve("toolz", indexes=[Index("lab", f"{lab.url}/simple", ("toolz",))])


def test_a_need_that_lost_its_named_index_is_refused(lab, index):
    lab.add("toolz", "0.1")
    index.add("tool", "1.0", ["toolz"])
    locked = solve("tool", indexes=[Index("lab", f"{lab.url}/simple", ("toolz",))])
    with pytest.raises(InputError, match="toolz is still needed"):
        solve("tool", locked=locked)


@pytest.fixture
def locked(lab, alone, monkeypatch, request):
    """As a teammate finds it, who has none of the maker's settings."""
    lab.add("toolz", "1.2.0", files={"ours.py": ""})
    setting = getattr(request, "param", "UV_INDEX")
    name_it(setting, lab, alone, monkeypatch)
    found = solve("toolz")
    monkeypatch.delenv(setting)
    return found


def test_a_teammates_edit_keeps_the_private_file(locked):
    assert solve("toolz", "six", locked=locked)["toolz"] == locked["toolz"]


def test_a_teammate_out_of_reach_is_told_the_package_and_the_index(locked, lab, alone):
    lab.login = "ada:s3cret"
    expected = f"toolz comes from the index {lab.url}/simple"
    with pytest.raises(ToolError, match=expected):
        solve("toolz", "six", locked=locked)
    with pytest.raises(ToolError, match=expected):
        locked_file(locked["toolz"], read_network(), alone)
    assert versions(solve("six", locked=locked)) == {"six": "1.16.0"}


@pytest.mark.parametrize("locked", ["PIP_FIND_LINKS"], indirect=True)
def test_a_teammate_without_the_folder_is_refused(locked):
    with pytest.raises(ToolError, match="toolz was locked from a folder"):
        solve("toolz", "six", locked=locked)


@pytest.mark.parametrize("prefer", [(("toolz", "1.2.0"),), ()])
def test_an_older_bundle_that_records_no_index_is_refused(locked, prefer):
    older = {"toolz": replace(locked["toolz"], index=None)}
    with pytest.raises(InputError, match="another package of the same name"):
        solve("toolz", "six", locked=older, prefer=prefer)


@pytest.mark.parametrize("setting", ["UV_INDEX", "PIP_EXTRA_INDEX_URL"])
def test_a_public_package_stays_public_beside_a_teammates_namesake(
    lab, alone, monkeypatch, setting
):
    public = solve("toolz")
    lab.add("toolz", "99.0")
    name_it(setting, lab, alone, monkeypatch)
    assert solve("toolz", locked=public) == public


def test_an_update_moves_on_from_a_release_that_was_withdrawn(lab, index):
    locked = solve("toolz")
    del index.wheels["toolz-1.2.0-py3-none-any.whl"]
    index.add("toolz", "1.2.1")
    assert versions(solve("toolz", locked=locked, prefer=())) == {"toolz": "1.2.1"}


def test_a_token_in_an_indexs_path_is_in_no_lock_or_message(lab, alone, monkeypatch):
    lab.token = "/Zx81kQp7LmN2/lab/repo"
    lab.add("toolz", "0.1")
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"{lab.url}{lab.token}/simple")
    found = solve("toolz")
    assert found["toolz"].index == f"{lab.url}/****/lab/repo/simple"
    assert solve("toolz", "six", locked=found)["toolz"] == found["toolz"]
    lab.absent = 403
    with pytest.raises(EnvgenError) as failure:
        solve("six")
    kept = [path.read_bytes() for path in alone.parent.glob("home/.cache/envgen/*/*")]
    assert "Zx81kQp7LmN2" not in repr([found, str(failure.value), kept])


def test_with_no_index_the_folder_is_the_index(index, alone, monkeypatch):
    (alone / "wheels").mkdir()
    (alone / "deeper").mkdir()
    for name, (_, content, _) in index.wheels.items():
        (alone / "wheels" / name).write_bytes(content)
    (alone / "uv.toml").write_text('no-index = true\nfind-links = ["wheels"]\n')
    monkeypatch.chdir(alone / "deeper")
    found = solve("pandas", sources="none")
    assert versions(found) == {"pandas": "2.2.0", "numpy": "2.2.0"}
    assert (found["pandas"].index, index.requests) == (None, [])
