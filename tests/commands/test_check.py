import pytest

import envgen as api
from tests.support.running import LINUX, contents, edit, envgen, pins


@pytest.fixture
def made(index, bundle):
    api.make(api.Target(gpu="Quadro T1000", os="linux"))
    index.requests.clear()
    return bundle


def found(**options):
    return [(finding.code, finding.evidence) for finding in api.check(**options)]


def test_a_windows_checkout_is_not_drift(made, index):
    for name, data in contents(made).items():
        if not name.endswith(".whl"):
            (made / name).write_bytes(data.replace(b"\n", b"\r\n"))
    before = contents(made)
    assert envgen("check", "--json").json == {"findings": []}
    assert "up to date" in envgen("make").out
    assert (contents(made), index.requests) == (before, [])


def test_respelling_the_target_is_not_drift(made):
    (made / "envgen.yml").write_text("# ours\nOS: Linux\ngpu: nvidia quadro t1000\nname: tf-gpu\n")
    assert found() == []


def test_an_edited_target_names_the_key(made):
    edit(made / "envgen.yml", "os: linux", "os: linux\npython: 3.12")
    (finding,) = envgen("check", "--json", expect=1).json["findings"]
    assert finding["code"] == "target-changed"
    assert finding["evidence"] == "python was unset and is now 3.12"
    assert finding["fix"] == "envgen make --out gpu-env"


def test_missing_and_edited_files_are_told_apart(made):
    (made / "smoke_test.py").unlink()
    edit(made / "README.md", "# tf-gpu", "# ours")
    assert found() == [("file-edited", "README.md"), ("file-missing", "smoke_test.py")]


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("requirements.txt", "six==1.16.0", "six==1.0"),
        ("environment.yml", "python=3.13.1", "python=3.13.9"),
        ("conda-lock.yml", "version: 1.16.0", "version: 1.1.0"),
        ("envgen-lock.json", '"version": "1.16.0"', '"version": "1.1.0"'),
    ],
)
def test_files_that_disagree(made, name, old, new):
    edit(made / name, old, new)
    assert any(code == "files-disagree" and name in evidence for code, evidence in found())


def test_a_merge_conflict_in_the_record(made):
    edit(made / "envgen-lock.json", ' "format"', '<<<<<<< HEAD\n "format"')
    assert "merge conflict" in envgen("check", expect=1).out


def test_a_record_from_a_newer_envgen_is_refused_plainly(made):
    edit(made / "envgen-lock.json", '"format": 1', '"format": 99')
    assert "upgrade envgen" in envgen("check", expect=2).err


def test_a_cap_learned_after_locking_marks_the_pin_bad_and_moves_nothing(made, request):
    matrices = request.getfixturevalue("matrices")
    edit(matrices / "tensorflow.toml", '["numpy>=2", "tensorboard"', '["numpy<2", "tensorboard"')
    (finding,) = api.check()
    assert (finding.code, finding.evidence) == ("bad-pin", "numpy 2.2.0")
    assert finding.fix == "envgen update gpu-env --package numpy"
    assert api.make().written == ()


def test_a_cudnn_without_the_cards_kernels_is_a_bad_pin(index, bundle):
    envgen("make", "--gpu", "GTX 1080 Ti", "--os", "linux")
    edit(bundle / "envgen-lock.json", '"version": "9.10.2.21"', '"version": "9.29.0.40"')
    assert ("bad-pin", "nvidia-cudnn-cu12 9.29.0.40") in found()


def test_an_environments_drift_is_listed(made, alone):
    site = alone / "env/lib/python3.13/site-packages"
    installed = {**pins(made / "requirements.txt"), "numpy": "1.0", "tqdm": "4", "pip": "24"}
    del installed["six"]
    for name, version in installed.items():
        (site / f"{name.replace('-', '_')}-{version}.dist-info").mkdir(parents=True)
    (alone / "env/pyvenv.cfg").write_text("version = 3.13.1\n")
    assert found(prefix="env") == [
        ("package-changed", "numpy is 1.0, and the lock has 2.2.0"),
        ("package-missing", "six 1.16.0"),
        ("package-extra", "tqdm 4"),
    ]


def test_a_folder_that_is_no_bundle_or_no_environment(index):
    assert "has no envgen.yml" in envgen("check", "nowhere", expect=2).err
    envgen("make", *LINUX)
    assert "not a conda environment" in envgen("check", "--prefix", ".", expect=2).err
