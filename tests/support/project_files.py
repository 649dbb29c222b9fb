"""One small project in each format that `--from` reads: TensorFlow 2.21.0 and tqdm 4.66.0."""

SAMPLES = {
    "requirements.txt": "# training\ntensorflow==2.21.0\ntqdm==4.66.0\n",
    "pip-list.txt": "Package    Version\n---------- -------\ntensorflow 2.21.0\ntqdm 4.66.0\n",
    "conda-list.txt": """\
# packages in environment at envs/cells:
#
# Name        Version    Build    Channel
tensorflow    2.21.0     pypi_0   pypi
tqdm          4.66.0     pypi_0   pypi
""",
    "conda-export.txt": "# platform: linux-64\ntensorflow=2.21.0=pypi_0\ntqdm=4.66.0=pypi_0\n",
    "environment.yml": """\
channels: [conda-forge]
dependencies:
  - tensorflow=2.21.0
  - pip:
      - tqdm==4.66.0
""",
    "pyproject.toml": """\
[project]
name = "cells"
version = "1.0"
dependencies = ["tensorflow==2.21.0", "tqdm==4.66.0"]
""",
    "poetry.toml": """\
[tool.poetry.dependencies]
python = "^3.10"
tensorflow = "2.21.0"
tqdm = "4.66.0"
""",
    "Pipfile": '[packages]\ntensorflow = "==2.21.0"\ntqdm = {version = "==4.66.0"}\n',
    "pixi.toml": """\
[workspace]
channels = ["conda-forge"]
platforms = ["linux-64"]

[dependencies]
tensorflow = "2.21.0.*"

[pypi-dependencies]
tqdm = "==4.66.0"
""",
    "setup.py": """\
from setuptools import setup

setup(name="cells", install_requires=["tensorflow==2.21.0", "tqdm==4.66.0"])
""",
    "setup.cfg": "[options]\ninstall_requires =\n    tensorflow==2.21.0\n    tqdm==4.66.0\n",
    "uv.lock": """\
version = 1

[[package]]
name = "cells"
version = "1.0"
source = { virtual = "." }
dependencies = [{ name = "tensorflow" }, { name = "tqdm" }]

[[package]]
name = "tensorflow"
version = "2.21.0"

[[package]]
name = "tqdm"
version = "4.66.0"
""",
    "poetry.lock": """\
[[package]]
name = "tensorflow"
version = "2.21.0"
groups = ["main"]

[[package]]
name = "tqdm"
version = "4.66.0"
groups = ["main"]

[metadata]
content-hash = "0"
""",
    "Pipfile.lock": """\
{
    "_meta": {"pipfile-spec": 6},
    "default": {
        "tensorflow": {"version": "==2.21.0"},
        "tqdm": {"version": "==4.66.0"}
    },
    "develop": {}
}
""",
    "pylock.toml": """\
lock-version = "1.0"
created-by = "pip"

[[packages]]
name = "tensorflow"
version = "2.21.0"

[[packages]]
name = "tqdm"
version = "4.66.0"
""",
    "conda-lock.yml": """\
version: 1
metadata:
  content_hash: {linux-64: "0"}
  platforms: [linux-64]
package:
- name: tensorflow
  version: 2.21.0
  manager: conda
  platform: linux-64
  url: http://127.0.0.1/conda-forge/linux-64/tensorflow-2.21.0-0.conda
  category: main
- name: tqdm
  version: 4.66.0
  manager: pip
  platform: linux-64
  url: http://127.0.0.1/files/tqdm-4.66.0-py3-none-any.whl
  category: main
""",
    "pixi.lock": """\
version: 6
environments:
  default:
    packages:
      linux-64:
      - conda: http://127.0.0.1/conda-forge/linux-64/tensorflow-2.21.0-0.conda
      - pypi: http://127.0.0.1/files/tqdm-4.66.0-py3-none-any.whl
packages: []
""",
}

_NOTEBOOK = (
    '{"cells": [{"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": null, '
    '"source": "!pip install tensorflow==2.12.0\\nimport tensorflow"}], '
    '"metadata": {}, "nbformat": 4, "nbformat_minor": 0}'
)
_R = 'library(keras)\ninstall_tensorflow(version = "2.12.0")\n'
# Each shows TensorFlow 2.12, and none is a list of packages.
CODE = {
    "train.py": "import tensorflow as tf\nfrom keras.utils import np_utils\n",
    "train.ipynb": _NOTEBOOK,
    "train.R": _R,
    "report.Rmd": f"```{{r}}\n{_R}```\n",
    "Dockerfile": "FROM tensorflow/tensorflow:2.12.0-gpu\n",
    "README.md": "```\npip install tensorflow==2.12.0\n```\n",
}


def write(folder, files):
    """From each path below the folder to its text."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder
