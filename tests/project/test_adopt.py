import pytest

from envgen import InputError, Target
from envgen.catalog.platforms import platform_of
from envgen.project.adopt import adopt
from envgen.project.files import read_project_file
from tests.support.running import LINUX, WINDOWS, envgen, pins


def adopted(folder, name, text, platform="linux", encoding="utf-8"):
    (folder / name).write_text(text, encoding)
    return adopt(read_project_file(folder / name), platform_of(platform))


REQUIREMENTS = """\
# training
--extra-index-url https://ada:s3cret@127.0.0.1/simple
tensorflow[and-cuda]==2.15.0
Keras~=2.15.0
nvidia-cudnn-cu12==8.9.4.25
tensorflow_estimator==2.15.0
pandas>=2 \\
    --hash=sha256:00  # tables
-e .
git+https://127.0.0.1/ours.git
pywin32; sys_platform == "win32"
tensorflow-macos==2.9; sys_platform == "darwin"
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_requirements_become_a_target_and_each_other_line_is_reported(tmp_path, encoding):
    adoption = adopted(tmp_path, "requirements.txt", REQUIREMENTS, encoding=encoding)
    kept = ["pandas>=2", 'pywin32; sys_platform == "win32"']
    assert adoption.target == Target(tensorflow="2.15.0", keras="2.15", add=kept)
    lines = [int(line.split("requirements.txt:")[1].split(":")[0]) for line in adoption.report]
    assert lines == [2, 3, 4, 5, 6, 9, 10, 12]
    assert "s3cret" not in " ".join(adoption.report)


ENVIRONMENT = """\
name: cells
channels: [defaults, conda-forge]
dependencies:
  - python=3.9.13=h12debd9_1
  - cudatoolkit=11.2
  - conda-forge::cudnn 8.1.*
  - libgcc-ng=11.2.0=h1234567_1
  - scipy >=1.9, <=1.11
  - anaconda::pandas=1.5.3=py39_0
  - tensorflow-gpu=2.10
  - pip:
      - tqdm
      - -r more.txt
prefix: /home/ada/envs/cells
"""


def test_an_exported_conda_environment(tmp_path):
    (tmp_path / "more.txt").write_text("six\n-r more.txt\n")
    adoption = adopted(tmp_path, "environment.yml", ENVIRONMENT)
    add = ["conda:scipy>=1.9,<=1.11", "conda:pandas=1.5.3", "tqdm", "six"]
    assert adoption.target == Target(name="cells", python="3.9", tensorflow="2.10", add=add)
    assert len(adoption.report) == 8


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("tensorflow", Target()),
        ("tensorflow-cpu==2.15.*", Target(tensorflow="2.15")),
        ("tensorflow==2.10", Target(tensorflow="==2.10")),
        ("tensorflow>=2.8,<2.11", Target(tensorflow="<2.11,>=2.8")),
        ("keras<3", Target(keras="2")),
        ("keras>=3.1", Target(keras="3")),
        ("keras>=2.4", Target()),
        ("keras==3.5.0\ntf_keras==2.18.0", Target(keras="2")),
        ("tf_keras==2.18.0\nkeras==3.5.0", Target(keras="2")),
        ("nvidia-ml-py\nkeras-tuner", Target(add=["nvidia-ml-py", "keras-tuner"])),
    ],
)
def test_wishes(tmp_path, text, expected):
    assert adopted(tmp_path, "requirements.txt", text).target == expected


@pytest.mark.parametrize("line", ["pandas 2.2", "pandas=2.2", "-r absent.txt", "$(id)"])
def test_an_unreadable_line_is_refused_by_number(tmp_path, line):
    with pytest.raises(InputError, match=r"requirements\.txt:2"):
        adopted(tmp_path, "requirements.txt", f"six\n{line}\n")


def test_an_empty_file_is_not_taken_for_a_project_without_packages(tmp_path):
    with pytest.raises(InputError, match="lists no packages"):
        adopted(tmp_path, "requirements.txt", "")


def test_make_adopts_and_leaves_the_source_alone(index, alone, bundle):
    text = "tensorflow-cpu==2.21.0\nnvidia-cudnn-cu12==9.3.0.75\npandas\n"
    (alone / "requirements.txt").write_text(text)
    assert "replaced by the GPU build" in envgen("make", *LINUX, "--from", "requirements.txt").err
    expected = {"tensorflow": "2.21.0", "nvidia-cudnn-cu12": "9.24.0.43", "pandas": "2.2.0"}
    assert expected.items() <= pins(bundle / "requirements.txt").items()
    assert (alone / "requirements.txt").read_text() == text


def test_strict_names_the_adopted_pin_that_breaks_the_stack(index, alone):
    (alone / "requirements.txt").write_text("tensorflow\ntqdm\nnumpy==2.2.0\n")
    error = envgen("make", *WINDOWS, "--from", "requirements.txt", "--strict", expect=3).err
    assert "numpy==2.2.0" in error
    assert "TensorFlow 2.10.1" in error
    assert not (alone / "gpu-env").exists()


def test_a_line_that_an_option_overrules_is_not_said_to_hold(alone):
    (alone / "requirements.txt").write_text("tensorflow-gpu==1.15.0\n")
    said = envgen("plan", *LINUX, "--from", ".", "--tensorflow", "2.21").err
    assert "tensorflow-gpu==1.15.0: left out; you gave --tensorflow 2.21" in said
    assert "became tensorflow: 1.15.0" in envgen("plan", *LINUX, "--from", ".").err


def test_a_project_that_is_too_old_for_the_card_is_offered_the_cpu(alone):
    (alone / "requirements.txt").write_text("tensorflow-gpu==1.15.0\n")
    said = envgen("plan", "--gpu", "RTX 4090", "--os", "linux", "--from", ".", expect=3).err
    assert "--gpu none for TensorFlow 1.15 on the CPU" in said
