"""Added packages steer the stack, and get versions of its time. The index's packages are empty."""

import json
from dataclasses import replace

import pytest

import envgen as api
from envgen import NoFitError, Target
from envgen.base.network import read_network
from envgen.index.releases import PackageIndex
from envgen.resolve import held as planning
from envgen.resolve.study import study
from envgen.target.spec import parse_target
from tests.support.running import LINUX, WINDOWS, edit, envgen, pins

IMPORTS_IT = {"field/__init__.py": "import tensorflow\n"}


def planned(*add, **keys):
    (plan,) = api.plan(Target(gpu="T4", os="linux", add=add, **keys))
    return plan


def on(day):
    return f"{day}T00:00:00Z"


def test_the_table_steers_a_plan_offline_and_the_plan_says_why():
    plan = planned("tensorflow-addons")
    assert plan.stack.minor == "2.15"
    assert "tensorflow-addons" in plan.reasons[0]
    assert "made offline" in plan.reasons[-1]
    assert planned("tensorflow-hub").choice.keras.package == "tf-keras"
    assert planned("tensorflow-hub", keras="3").choice.keras.package == "keras"


def test_a_fixed_tensorflow_that_a_package_cannot_use_is_refused_by_name():
    with pytest.raises(NoFitError, match="tensorflow-addons"):
        planned("tensorflow-addons", tensorflow="2.22")


@pytest.mark.parametrize(("day", "version"), [("2021-09", "2.6.0"), ("2023-12-01", "2.15.0")])
def test_a_date_gives_the_tensorflow_of_that_date(day, version):
    assert planned(as_of=day).stack.version.startswith(version)


def test_an_unknown_packages_ceiling_steers_tensorflow(index, bundle):
    index.add("field", "1.0", ["tensorflow<2.22"], uploaded=on("2026-06-01"), files=IMPORTS_IT)
    said = envgen("make", *LINUX, "--add", "field").out
    assert pins(bundle / "requirements.txt")["tensorflow"] == "2.21.0"
    assert "field 1.0" in said
    assert "does not suit field" in said


def test_an_existing_bundle_keeps_its_tensorflow_and_gives_the_command(index, bundle):
    index.add("field", "1.0", ["tensorflow<2.22"], uploaded=on("2026-06-01"), files=IMPORTS_IT)
    envgen("make", *LINUX)
    error = envgen("make", "--add", "field", expect=3).err
    assert "envgen make --tensorflow 2.21 --add field" in error
    assert "field" not in (bundle / "envgen.yml").read_text()
    envgen("make", "--tensorflow", "2.21", "--add", "field")


def test_a_companion_is_of_its_tensorflows_time_and_an_ordinary_package_is_new(index, bundle):
    for version, day in (("1.0", "2022-10-01"), ("3.0", "2025-01-01")):
        index.add("field", version, ["tensorflow"], uploaded=on(day), files=IMPORTS_IT)
        index.add("tables", version, uploaded=on(day))
    envgen("make", *WINDOWS, "--add", "field", "--add", "tables")
    locked = pins(bundle / "requirements.txt")
    assert (locked["field"], locked["tables"]) == ("1.0", "3.0")


def test_code_written_for_keras_2_gets_it(index, bundle):
    files = {"field/__init__.py": "import tensorflow as tf\ntf.keras.optimizers.legacy.Adam()\n"}
    index.add("field", "1.0", ["tensorflow"], uploaded=on("2026-12-20"), files=files)
    (target,) = api.make(Target(gpu="T4", os="linux", add="field")).targets
    assert target["keras_package"] == "tf-keras"


def test_a_release_without_the_extra_is_no_fallback(index):
    index.add("field", "1.0")
    assert "has no extra 'gui'" in envgen("make", *LINUX, "--add", "field[gui]", expect=3).err


def test_a_pre_release_is_no_fallback(index, bundle):
    index.add("field", "1.0", ["numpy<1"])
    index.add("field", "2.0rc1")
    assert "field does not fit" in envgen("make", *LINUX, "--add", "field", expect=3).err
    envgen("make", *LINUX, "--add", "field==2.0rc1")


def test_a_date_is_saved_as_format_2_and_holds(index, bundle):
    for version, day in (("1.0", "2022-10-01"), ("3.0", "2025-01-01")):
        index.add("tables", version, uploaded=on(day))
    envgen("make", *WINDOWS, "--add", "tables", "--as-of", "2023")
    envgen("update")
    assert pins(bundle / "requirements.txt")["tables"] == "1.0"
    assert "format: 2" in (bundle / "envgen.yml").read_text()


def test_a_stored_pin_that_breaks_only_tensorboard_is_a_warning_and_stays(index, bundle, matrices):
    index.add("setuptools", "82.0.0")
    index.add_conda("noarch", "setuptools", "82.0.0", ["python"], noarch="python")
    edit(matrices / "packages.toml", 'since = "81"', 'since = "99"')
    envgen("make", *LINUX)
    edit(matrices / "packages.toml", 'since = "99"', 'since = "81"')
    (finding,) = json.loads(envgen("check", "--json", expect=None).out)["findings"]
    assert (finding["severity"], finding["evidence"]) == ("warning", "setuptools 82.0.0")
    envgen("make", "--add", "tqdm")
    assert pins(bundle / "requirements.txt")["setuptools"] == "82.0.0"
    envgen(*finding["fix"].split()[1:])
    assert pins(bundle / "requirements.txt")["setuptools"] != "82.0.0"


def test_an_old_wheel_is_no_fallback_for_later_releases_that_have_none(index, bundle):
    index.add("metrics", "0.1", uploaded=on("2016-01-01"))
    index.add_source("metrics", "1.2", requires=["tqdm"])
    index.add("field", "1.0", ["metrics"])
    envgen("make", *LINUX, "--add", "field")
    envgen("make", "--add", "pandas")
    locked = pins(bundle / "requirements.txt")
    assert (locked["metrics"], locked["tqdm"]) == ("1.2", "4.66.0")


@pytest.mark.parametrize(
    ("call", "options", "pyyaml"),
    [
        ("yaml.load(open(path))", (), "5.4.1"),
        ("yaml.load(open(path))", ("--add", "pyyaml", "--as-of", "2022-12"), "5.4.1"),
        ("yaml.load(open(path))", ("--add", "pyyaml>=6"), "6.0"),
        ("yaml.load(open(path), Loader=yaml.SafeLoader)", (), "6.0"),
    ],
)
def test_code_that_pyyaml_6_refuses_gets_an_earlier_one(index, bundle, call, options, pyyaml):
    files = {"field/__init__.py": f"import tensorflow, yaml\n{call}\n"}
    needs = ["tensorflow", "pyyaml"]
    index.add("field", "1.0", needs, uploaded=on("2021-09-01"), files=files)
    index.add("pyyaml", "5.4.1", uploaded=on("2021-01-20"))
    index.add("pyyaml", "6.0", uploaded=on("2021-10-13"))
    index.add_conda("win-64", "python", "3.9.13")
    envgen("make", *WINDOWS, "--python", "3.9", "--tensorflow", "2.10", "--add", "field", *options)
    assert pins(bundle / "requirements.txt")["pyyaml"] == pyyaml


def test_what_old_code_takes_for_granted_is_supplied_and_stays(index, bundle):
    code = "import tensorflow\nimport pyparsing\nFLAG = np.bool\n"
    index.add(
        "field",
        "1.0",
        uploaded=on("2022-10-01"),
        files={"field/__init__.py": code},
        requires=["tensorflow"],
    )
    index.add("numpy", "1.23.5")
    index.add("pyparsing", "3.0.0")
    envgen("make", *WINDOWS, "--add", "field")
    envgen("make", "--add", "tqdm")
    locked = pins(bundle / "requirements.txt")
    assert (locked["numpy"], locked["pyparsing"]) == ("1.23.5", "3.0.0")


def test_keras_3_is_of_the_companions_day(index, bundle):
    index.add("field", "1.0", ["keras>=3"], uploaded=on("2026-05-01"), files=IMPORTS_IT)
    index.add("keras", "3.15.0", uploaded=on("2026-07-01"))
    envgen("make", *LINUX, "--add", "field")
    assert pins(bundle / "requirements.txt")["keras"] == "3.12.0"


def demand_of(index, code, requires=(), **more_files):
    files = {"field/__init__.py": code, **more_files}
    index.add("field", "1.0", requires, uploaded=on("2026-12-20"), files=files)
    spec = parse_target(Target(gpu="T4", os="linux", add="field"))
    studied = study(spec, spec.requirements[0], PackageIndex(read_network()), opens_any=True)
    return spec, studied


@pytest.mark.parametrize(
    ("code", "requires", "minor"),
    [
        ("from keras.engine import Layer", "tensorflow", "2.15"),
        ("from keras.engine import Layer", "tensorflow>=2.17", "2.22"),
        ("try:\n import tf_keras\nexcept ImportError:\n import keras", "tensorflow", "2.22"),
    ],
)
def test_keras_2_by_its_plain_name_keeps_to_tensorflow_2_15(index, code, requires, minor):
    spec, studied = demand_of(index, code, [requires])
    (plan,) = planning.choose([replace(spec, demands=(studied.demand,))], True, None)
    assert plan.stack.minor == minor


def test_a_package_built_on_a_part_of_keras_is_a_companion(index):
    code = "from keras_applications import resnet"
    assert demand_of(index, code, ["keras-applications"])[1].is_companion


def test_only_what_the_first_import_needs_and_nobody_declared_is_supplied(index):
    files = {
        "field/a/__init__.py": "from ..b import (\n one,\n two)\nimport scipy.linalg as la, os",
        "field/b.py": "import matplotlib.pyplot as plt\ntry:\n import tqdm\nexcept: pass",
        "field/optional.py": "import pandas",
    }
    requires = ["tensorflow", "scipy", 'matplotlib; extra == "plots"']
    studied = demand_of(index, "import tensorflow\nfrom . import a", requires, **files)[1]
    assert studied.demand.needs == ("matplotlib",)


def test_an_old_release_is_no_fallback_for_a_need_that_has_no_wheel(index, bundle):
    index.add("maps", "0.6", uploaded=on("2016-01-01"))
    index.add("maps", "0.9", ["trees"])
    index.add_source("trees", "0.3")
    envgen("make", *LINUX, "--add", "maps")
    assert pins(bundle / "requirements.txt").items() >= {("maps", "0.9"), ("trees", "0.3")}


def test_an_old_source_release_that_does_not_build_is_no_dead_end(index, bundle):
    index.add_source("tools", "0.1", setup="raise SystemExit('no Cython')", metadata="1.0")
    for version in ("0.2", "0.3", "0.4", "0.5"):
        index.add_source("tools", version, requires=["trees"])
    index.add_source("trees", "0.3")
    envgen("make", *LINUX, "--add", "tools")
    assert pins(bundle / "requirements.txt").items() >= {("tools", "0.5"), ("trees", "0.3")}


def test_numpy_1_moves_tensorflow_from_the_release_that_crashes_with_it(index, bundle):
    envgen("make", *LINUX, "--add", "numpy<2")
    assert pins(bundle / "requirements.txt")["tensorflow"] == "2.21.0"


def test_a_date_holds_though_a_helper_of_tensorflows_had_no_wheel_then(index, bundle):
    index.add("tensorflow", "2.10.1", ["keras<2.11", "numpy", "helper"], ["win_amd64"])
    index.add_source("helper", "1.0")
    for name, version in (("helper", "2.0"), ("numpy", "1.26.5")):
        index.add(name, version, uploaded=on("2026-01-01"))
    envgen("make", *WINDOWS, "--as-of", "2022-12")
    locked = pins(bundle / "requirements.txt")
    assert (locked["helper"], locked["numpy"]) == ("1.0", "1.26.4")


def test_a_projects_package_of_which_no_release_fits_is_left_out(index, bundle, alone):
    for version in ("1.0", "2.0"):
        index.add("picky", version, ["keras>=3"])
    (alone / "requirements.txt").write_text("tensorflow==2.10.1\npicky==2.0\ntqdm\n")
    said = envgen("make", *WINDOWS, "--from", "requirements.txt").err
    assert {"picky", "tqdm"} & pins(bundle / "requirements.txt").keys() == {"tqdm"}
    assert "picky" in said
