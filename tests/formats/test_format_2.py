"""formats/2.zip was made from a loopback index, when the format was new. Never remake it."""

import zipfile

import envgen as api
from envgen.bundle.record import read_record
from tests.formats.test_format_1 import FORMATS
from tests.support.running import contents


def test_it_opens_whole_and_make_leaves_it_alone(index, alone):
    with zipfile.ZipFile(FORMATS / "2.zip") as archive:
        archive.extractall(alone)
    before = contents(alone / "dated")
    (target,) = read_record(alone / "dated").targets
    assert (target.spec.as_of, target.lock.pip_versions["tqdm"]) == ("2023-06-30", "4.66.0")
    assert [found for found in api.check("dated") if found.severity != "info"] == []
    assert api.make(bundle="dated").written == ()
    assert (contents(alone / "dated"), index.requests) == (before, [])
