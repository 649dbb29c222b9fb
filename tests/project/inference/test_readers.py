"""Shell lines, READMEs, Dockerfiles, notebooks and R."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envgen.errors import InputError
from envgen.project.inference.shell import shell_mentions
from envgen.project.inference.survey import survey
from tests.support.repositories import notebook, write


def read(tmp_path, name, text):
    found = survey(write(tmp_path, {name: text}) / name)
    return found.code[0].source if found.code else found.descriptions[0]


def said(source):
    return [f"{each.subject}{each.value}" for each in source.mentions]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("pip install -q -U pandas==1.3 'numpy<2' tqdm>=4", "pandas==1.3 numpy<2 tqdm>=4"),
        ("$ python3 -m pip -q install mne  # then pip install more", "mne"),
        ("apt install x && pip3 install -r reqs.txt obspy > /dev/null 2>&1; ls", "obspy"),
        ("pip install sklearn", "scikit-learn"),
        ("pip install $NAME {package} . -e .", ""),
        ("conda install -y -n lab pytables=3.6 ffmpeg", "tables==3.6.* conda:ffmpeg"),
        ("conda install -c someone secret", ""),
        ("pip install -i https://example.org/simple secret pandas", "pandas"),
        (
            "pip install git+https://example.org/a/b_c.git",
            "b-c @ git+https://example.org/a/b_c.git",
        ),
        ("pip uninstall -y keras", ""),
        ("pip\xa0install mne==1.3\xa0obspy", "mne==1.3 obspy"),
    ],
)
def test_what_a_command_installs(line, expected):
    found = shell_mentions(line, "here", "installs")
    assert " ".join(str(each.dependency) for each in found if each.dependency) == expected


@given(
    st.lists(st.sampled_from([*"'\"\\;&|<>=#@[-", " ", "pip install ", "conda create ", "a", "1"]))
)
def test_no_line_of_shell_is_an_error(parts):
    assert all(m.where == "x" for m in shell_mentions("".join(parts), "x", "advises"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("* TensorFlow 2.7", ["tensorflow==2.7.*"]),
        ("Tested with **Keras** v2.2.4 and TF1.13.", ["keras==2.2.4.*", "tensorflow==1.13.*"]),
        ("- [tensorflow](https://example.org/r1.2) (>= 1.4)", ["tensorflow>=1.4"]),
        ("`tensorflow-gpu==1.12.0`", ["tensorflow-gpu==1.12.0.*"]),
        ("Python 3.6+, CUDA 10.1", ["python>=3.6", "cuda==10.1.*"]),
        ("tensorflow == 2.X", ["tensorflow==2.*"]),
        ("Python 2.7-3.5", ["python>=2.7,<=3.5.99"]),
        ("| scikit-learn | 1.0 |", ["scikit-learn==1.0.*"]),
        ("TensorFlow 2.3 or later (TensorFlow 1.x is not supported)", ["tensorflow>=2.3"]),
        ("```\npip install a \\\n  b==1\n```", ["a", "b==1"]),
        ("First run `pip install mne` and wait.", ["mne"]),
        ("Use pip install to get all of the packages", []),
    ],
)
def test_what_a_readme_says(tmp_path, text, expected):
    assert said(read(tmp_path, "README.md", text)) == expected


def test_a_readme_gives_the_line(tmp_path):
    source = read(
        tmp_path, "README.md", "# Title\n\nIt needs\nKeras 2.1\n\n```\npip install a\n```"
    )
    assert [each.where for each in source.mentions] == ["README.md:4", "README.md:7"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ARG V=1.15.2\nFROM tensorflow/tensorflow:${V}-gpu-py3", ["tensorflow==1.15.*"]),
        ("FROM tensorflow/tensorflow:latest-gpu", []),
        ("FROM ubuntu:24.04", []),
        ("FROM\xa0python:3.8\nRUN\xa0pip install\xa0a==2.12.0", ["python==3.8.*", "a==2.12.0"]),
        ("FROM nvcr.io/nvidia/tensorflow:20.10-tf1-py3", ["tensorflow==1.*"]),
        ("FROM nvidia/cuda:10.0-cudnn7-devel AS base", ["cuda==10.0.*"]),
        ("FROM python:3.8-slim\nRUN pip install \\\n a \\\n b==2", ["python==3.8.*", "a", "b==2"]),
        ('FROM x\nENV V 1.3\nRUN ["pip", "install", "a"]\nRUN pip install b==$V', ["a", "b==1.3"]),
        ("FROM x\nRUN <<END\n# one\npip install a\nfrom=1\npip install b\nEND\n", ["a", "b"]),
    ],
)
def test_what_a_dockerfile_says(tmp_path, text, expected):
    assert said(read(tmp_path, "Dockerfile", text)) == expected


def test_magics_hide_no_import(tmp_path):
    book = notebook(
        "%%time\nimport timed",
        "%matplotlib inline\nfiles = !ls\nimport after_magics\nlen?",
        "if True:\n    !pip install a \\\n      b\n    import indented",
        "pip install c",
        "%%bash\npip install d\nimport not_python",
        "%%html\nimport not_python",
        "x = (7\n     % 2)\n%time import in_line",
        "%env KERAS_BACKEND=jax\n%tensorflow_version 1.x",
        {"cell_type": "markdown", "source": "import prose"},
    )
    source = read(tmp_path, "a.ipynb", book)
    assert [(each.module, str(place)) for each, place in source.imports()] == [
        ("timed", "a.ipynb cell 1"),
        ("after_magics", "a.ipynb cell 2"),
        ("indented", "a.ipynb cell 3"),
        ("in_line", "a.ipynb cell 7"),
    ]
    assert said(source) == ["a", "b", "c", "d", "KERAS_BACKENDjax", "tensorflow==1.*"]


def test_what_a_notebook_recorded(tmp_path):
    cell = {
        "source": "print(tf.__version__)",
        "outputs": [{"output_type": "stream", "name": "stdout", "text": ["2.4.1\n"]}],
        "metadata": {"executionInfo": {"timestamp": 1_700_000_000_000}},
    }
    source = read(tmp_path, "a.ipynb", notebook(cell, python="3.7.4", colab={}))
    assert said(source) == ["tensorflow==2.4.*", "python==3.7.*"]
    assert (source.ran_on, source.is_from_colab) == ("2023-11-14", True)
    assert not said(read(tmp_path, "b.ipynb", notebook("", python="3.1.undefined")))


def test_a_notebook_of_the_third_format(tmp_path):
    cell = {"cell_type": "code", "input": ["import old"], "outputs": [], "language": "python"}
    book = {"nbformat": 3, "nbformat_minor": 0, "metadata": {}, "worksheets": [{"cells": [cell]}]}
    source = read(tmp_path, "a.ipynb", json.dumps(book))
    assert [each.module for each, _ in source.imports()] == ["old"]


@pytest.mark.parametrize(
    "text", ["", "[]", "<html>", '{"nbformat": 4}', '{"nbformat": 9}', notebook({"source": 7})]
)
def test_a_damaged_notebook_is_named(tmp_path, text):
    with pytest.raises(InputError, match=r"a\.ipynb is damaged"):
        read(tmp_path, "a.ipynb", text)


R = """library(keras) # library(commented)
x <- dplyr::filter(y, "#")
np <- import("numpy"); install_tensorflow(version = "2.9.1")
"""


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("a.R", R, "a.R:1"),
        ("a.Rmd", f"library(prose)\n\n```{{r one, echo=FALSE}}\n{R}```\n", "a.Rmd:4"),
        ("a.ipynb", notebook(R, kernelspec={"name": "ir"}), "a.ipynb cell 1"),
    ],
)
def test_r_code(tmp_path, name, text, line):
    source = read(tmp_path, name, text)
    assert [package for package, _ in source.r_packages] == ["keras", "dplyr"]
    assert str(source.r_packages[0][1]) == line
    assert [each.module for each, _ in source.imports()] == ["numpy"]
    assert said(source) == ["tensorflow==2.9.*"]


def test_rs_lists(tmp_path):
    text = (
        "Package: x\nDepends: R (>= 3.6),\n  tensorflow (>= 2.2.0)\nImports: purrr\nSuggests: a\n"
    )
    source = read(tmp_path, "DESCRIPTION", text)
    assert [(name, place.line) for name, place in source.r_packages] == [
        ("tensorflow", 3),
        ("purrr", 4),
    ]
    assert not source.mentions
    packages = {"keras3": {"Source": "Repository"}, "mine": {"Source": "GitHub"}}
    lock = {"Python": {"Version": "3.11.4"}, "Packages": packages}
    source = read(tmp_path, "renv.lock", json.dumps(lock))
    assert [name for name, _ in source.r_packages] == ["keras3"]
    assert said(source) == ["python==3.11.*"]
