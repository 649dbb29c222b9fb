"""The record of what `make --from` read."""

from dataclasses import replace

import pytest

import envgen as api
from envgen.bundle.adopted import Adopted, located
from envgen.bundle.open import current_record
from envgen.bundle.record import dump_record, read_record
from envgen.bundle.staleness import adopted_findings
from envgen.model.uses import UsedName


@pytest.fixture
def listed(alone):
    (alone / "my lists").mkdir()
    (alone / "my lists/base.txt").write_bytes(b"six\ntqdm\n")
    return alone / "my lists/base.txt"


def test_only_the_projects_own_files_are_named(listed, bundle, alone):
    (outside := alone.parent / "home/list.txt").write_text("six\n")
    given, files = located(bundle, [alone, outside], [listed, outside])
    assert (given, list(files)) == (("..",), ["../my lists/base.txt"])
    assert located(alone.parent / "home/gpu-env", [listed], [listed]) == ((), {})


def test_a_deeper_bundle_reaches_its_repository(listed, alone):
    (alone / ".git").mkdir()
    assert located(alone / "envs/gpu", [listed], [])[0] == ("../../my lists/base.txt",)


def test_a_change_is_noticed_and_stops_nothing(index, listed, bundle):
    api.make(api.Target(gpu="T4", os="linux"))
    given, files = located(bundle, [listed], [listed])
    uses = (UsedName("tensorflow.keras", "a.py", 3),)
    adopted = (Adopted(None, given, files, ("plots",), (), ("six",), {"python": "3.12"}, uses),)
    record = replace(read_record(bundle), adopted=adopted)
    (bundle / "envgen-lock.json").write_text(dump_record(record))
    assert read_record(bundle) == record
    listed.write_bytes(b"\xef\xbb\xbfsix\r\ntqdm\r\n")
    assert adopted_findings(bundle, record) == []
    listed.write_text("six\n")
    (finding,) = adopted_findings(bundle, record)
    assert (finding.code, finding.evidence) == ("adopted-changed", "my lists/base.txt")
    assert finding.fix.replace('"', "'") == "envgen make --from 'my lists/base.txt' --extra plots"
    assert current_record(bundle, api.Reporter())[1] == record
    listed.unlink()
    assert adopted_findings(bundle, record) == []
