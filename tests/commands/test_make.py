import re

import pytest
from conda_lock.lockfile import parse_conda_lock_file

from tests.support.indexes import FUTURE
from tests.support.running import LINUX, T1000, WINDOWS, contents, envgen, pins


def test_a_bundle_pins_both_layers(index, bundle):
    (target,) = envgen("make", *LINUX, "--json").json["targets"]
    assert (target["tensorflow"]["version"], target["keras"]) == ("2.22.0", "3.12.0")
    assert pins(bundle / "requirements.txt")["nvidia-cusolver-cu12"] == "11.7.5.82"
    assert "  - python=3.13.1=0\n" in (bundle / "environment.yml").read_text()
    locked = parse_conda_lock_file(bundle / "conda-lock.yml").package
    assert {("python", "conda"), ("tensorflow", "pip")} <= {(p.name, p.manager) for p in locked}


def test_the_bytes_do_not_depend_on_folder_or_time_zone(index, alone):
    envgen("make", *LINUX)
    envgen("make", *LINUX, "--out", "é dir/nested", env={"TZ": "Asia/Tokyo"})
    assert contents(alone / "gpu-env") == contents(alone / "é dir/nested")
    assert not any(str(alone).encode() in file for file in contents(alone / "gpu-env").values())


def test_windows_is_held_below_numpy_2(index, bundle):
    envgen("make", *WINDOWS)
    assert pins(bundle / "requirements.txt")["numpy"] == "1.26.4"


def test_keras_2_on_a_new_tensorflow_is_tf_keras(index, bundle):
    envgen("make", *LINUX, "--keras", "2")
    assert pins(bundle / "requirements.txt")["tf-keras"] == "2.22.0"


def test_pip_takes_the_version_that_conda_owns(index, bundle):
    envgen("make", *LINUX)
    assert pins(bundle / "requirements.txt")["setuptools"] == "70.0.0"
    assert "setuptools" not in pins(bundle / "requirements-conda.txt")


def test_conda_gives_way_when_pip_cannot(index, bundle):
    index.add_conda("noarch", "setuptools", "75.0.0", ["python"], noarch="python")
    envgen("make", *LINUX, "--add", "setuptools<75")
    assert "setuptools=70.0.0" in (bundle / "environment.yml").read_text()


def test_layers_that_cannot_agree_are_refused(index):
    index.add_conda("noarch", "six", "1.10.0", ["python"], noarch="python")
    assert (
        "conda would install six 1.10.0"
        in envgen("make", *LINUX, "--add", "conda:six", expect=3).err
    )


def test_packages_newer_than_the_verified_date_wait_for_latest(index, bundle):
    index.add("six", "9.0", uploaded=FUTURE)
    envgen("make", *LINUX)
    assert pins(bundle / "requirements.txt")["six"] == "1.16.0"
    envgen("make", "--latest")
    assert pins(bundle / "requirements.txt")["six"] == "9.0"


def test_an_added_package_lifts_the_date_only_for_itself(index, bundle):
    index.add("six", "9.0", uploaded=FUTURE)
    index.add("fresh", "1.0", uploaded=FUTURE)
    assert "fresh needs newer packages" in envgen("make", *LINUX, "--add", "fresh").err
    assert {"six": "1.16.0", "fresh": "1.0"}.items() <= pins(bundle / "requirements.txt").items()


def test_a_keras_that_needs_numpy_2_is_held_back_beside_numpy_1(index, bundle):
    index.add("keras", "3.16.0", ["numpy"])
    envgen("make", *LINUX, "--tensorflow", "2.21")
    assert pins(bundle / "requirements.txt")["keras"] == "3.16.0"
    envgen("make", "--add", "numpy<2")
    assert pins(bundle / "requirements.txt")["keras"] == "3.12.0"


def test_an_old_glibc_gets_no_wheel_that_needs_a_newer_one(index, bundle):
    index.add("six", "1.17.0", platforms=["manylinux_2_28_x86_64"])
    envgen("make", *T1000, "--os", "Ubuntu 18.04")
    assert pins(bundle / "requirements.txt")["six"] == "1.16.0"


def test_a_new_glibc_is_used_only_when_an_added_package_needs_it(index, bundle):
    index.add("modern", "1.0", platforms=["manylinux_2_34_x86_64"])
    envgen("make", *T1000, "--os", "Ubuntu 22.04")
    assert "| glibc | 2.28 or later |" in (bundle / "README.md").read_text()
    envgen("make", "--add", "modern")
    assert "| glibc | 2.35 or later |" in (bundle / "README.md").read_text()


@pytest.mark.parametrize(
    ("target", "package", "phrases"),
    [
        (WINDOWS, "numpy>=2", ["numpy>=2 does not fit TensorFlow 2.10.1", "numpy<2"]),
        (LINUX, "tensorflow-cpu", ["second TensorFlow", "leave tensorflow-cpu out"]),
        (LINUX, "torch", ["torch does not fit", "another cuDNN", "environment of its own"]),
        (LINUX, "pnadas", ["pnadas does not fit", "check the package's name"]),
        (LINUX, "conda:nothing", ["conda:nothing does not fit", "check the package's name"]),
    ],
)
def test_a_package_that_breaks_the_stack_is_named(index, bundle, target, package, phrases):
    error = envgen("make", *target, "--add", "tqdm", "--add", package, expect=3).err
    assert [phrase for phrase in phrases if phrase not in error] == [], error
    assert not bundle.exists()


def test_an_added_package_that_stops_at_an_older_python_gets_it(index):
    index.add("capped", "1.0", ["Requires-Python: >=3.9,<3.13"])
    error = envgen("make", *LINUX, "--add", "Capped", "--python", "3.13", expect=3).err
    assert "capped 1.0 needs Python <3.13,>=3.9, not 3.13." in error
    assert "Python  3.12" in envgen("make", *LINUX, "--add", "Capped").out


def test_with_nothing_changed_no_file_and_no_index_is_touched(index, bundle):
    envgen("make", *LINUX)
    stamps = {path: path.stat().st_mtime_ns for path in [bundle, *bundle.rglob("*")]}
    index.requests.clear()
    assert "up to date" in envgen("make").out
    assert "up to date" in envgen("make", *LINUX).out
    assert {path: path.stat().st_mtime_ns for path in [bundle, *bundle.rglob("*")]} == stamps
    assert index.requests == []


def test_an_edit_keeps_every_pin_it_can_and_the_comments(index, bundle):
    envgen("make", *LINUX)
    before = pins(bundle / "requirements.txt")
    index.add("six", "1.17.0")
    index.add_conda("linux-64", "python", "3.13.2")
    with (bundle / "envgen.yml").open("a") as file:
        file.write("add: [tqdm]  # progress bars\n")
    envgen("make", "--add", "pandas")
    assert pins(bundle / "requirements.txt") == {**before, "tqdm": "4.66.0", "pandas": "2.2.0"}
    assert "python=3.13.1" in (bundle / "environment.yml").read_text()
    assert "# progress bars" in (bundle / "envgen.yml").read_text()


def test_dropping_a_limit_does_not_move_the_stack(index, bundle):
    envgen("make", *LINUX, "--tensorflow", "2.21", "--python", "3.11")
    (bundle / "envgen.yml").write_text("gpu: GTX 1080\nos: linux\n")
    (target,) = envgen("make", "--json").json["targets"]
    assert (target["stack"], target["python"]) == ("2.21.0-linux-wheels-12.9-9.10", "3.11")
    assert "update --stack" in envgen("plan").out


@pytest.mark.parametrize("name", ["README.md", "requirements.txt", "conda-lock.yml", "hook"])
def test_a_file_of_the_users_is_never_written_over(index, bundle, name):
    bundle.mkdir()
    (bundle / name).write_text("mine")
    assert "did not generate" in envgen("make", *LINUX, expect=2).err
    assert contents(bundle) == {name: b"mine"}


def test_other_files_stay_and_stale_ones_go(index, bundle):
    envgen("make", *LINUX)
    (bundle / "notes.txt").write_text("mine")
    envgen("make", "--keras", "2")
    assert (bundle / "notes.txt").read_text() == "mine"
    assert len(list((bundle / "hook").iterdir())) == 1


def test_an_edited_generated_file_is_restored_and_the_edit_kept(index, bundle):
    envgen("make", *LINUX)
    before = contents(bundle)
    (bundle / "requirements.txt").write_text("six==1.0\n")
    (bundle / "smoke_test.py").unlink()
    assert "kept as requirements.txt.edited" in envgen("make").err
    assert contents(bundle) == {**before, "requirements.txt.edited": b"six==1.0\n"}


def test_each_further_edit_is_kept_under_a_number(index, bundle):
    envgen("make", *LINUX)
    for ending in ("", *(f"-{number}" for number in range(2, 50))):
        (bundle / f"README.md.edited{ending}").write_text("earlier")
    (bundle / "README.md").write_text("latest")
    envgen("make")
    kept = {name: text for name, text in contents(bundle).items() if ".edited" in name}
    assert kept.pop("README.md.edited-50") == b"latest"
    assert list(kept.values()) == [b"earlier"] * 49


def test_a_record_cannot_send_a_deletion_outside_the_bundle(index, bundle, alone):
    envgen("make", *LINUX)
    (alone / "precious").write_text("mine")
    record = bundle / "envgen-lock.json"
    record.write_text(record.read_text().replace('"files": {', '"files": {"../precious": "0",', 1))
    assert "damaged" in envgen("make", "--add", "tqdm", expect=2).err
    assert (alone / "precious").exists()


def test_a_colleagues_report_becomes_the_target(index, bundle, alone):
    (alone / "smi.txt").write_text("name, driver_version\nTesla T4, 535.104.05\n", "utf-16")
    envgen("make", "--from-smi", "smi.txt", "--os", "linux")
    saved = (bundle / "envgen.yml").read_text()
    assert re.search(r'Tesla T4\nos: linux\ndriver: "535.104.05"', saved)


def test_a_report_without_a_driver_version_counts_on_its_cuda(alone):
    lines = [
        'Device 0: "Tesla T4"',
        "CUDA Driver Version / Runtime Version 11.4 / 11.2",
        "CUDA Capability Major/Minor version number: 7.5",
    ]
    (alone / "query.txt").write_text("\n".join(lines))
    (target,) = envgen("plan", "--from-smi", "query.txt", "--os", "linux", "--json").json["targets"]
    assert target["tensorflow"]["version"] == "2.14.1"
    (alone / "query.txt").write_text("./deviceQuery\n" + "\n".join(lines).replace("11.4", "12.0"))
    (target,) = envgen("plan", "--from-smi", "query.txt", "--os", "wsl", "--json").json["targets"]
    assert target["tensorflow"]["version"] == "2.22.0"


def test_a_local_driver_that_is_too_old_warns_and_decides_nothing(alone, monkeypatch):
    smi = alone / "nvidia-smi"
    smi.write_text("#!/bin/sh\necho 'Quadro T1000, 0x1FB910DE, 470.82.01, 7.5'\n")
    smi.chmod(0o755)
    monkeypatch.setenv("PATH", str(alone), prepend=":")
    outcome = envgen("plan", *LINUX, "--json")
    assert outcome.json["targets"][0]["tensorflow"]["version"] == "2.22.0"
    assert "--driver 470.82.01" in outcome.err
    assert "470.82.01" not in envgen("plan", "--gpu", "A100", "--os", "linux").out
    assert envgen("plan", "--json").json["targets"][0]["gpus"][0]["name"] == "Quadro T1000"
