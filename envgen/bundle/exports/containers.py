"""Recipes for Docker and Apptainer.

An image is built without the user's logins, git or project folder. So packages with a source of
their own come in as wheels, which the bundle's README says how to gather.
"""

from __future__ import annotations

from envgen.bundle.contents import Contents


def docker_files(contents: Contents) -> dict[str, str]:
    return {"Dockerfile": contents.fill("exports/Dockerfile")}


def apptainer_files(contents: Contents) -> dict[str, str]:
    names = ("apptainer.def", "smoke_test.sbatch")
    return {name: contents.fill(f"exports/{name}") for name in names}
