"""Fill in the templates."""

from __future__ import annotations

import json
import shlex
from functools import cache

import jinja2

from envgen.base.data import TEMPLATES
from envgen.base.wording import listing, size


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        string=_string,
        toml=_toml,
        shell=shlex.quote,
        listing=listing,
        size=size,
    )
    return environment


def _string(value: object) -> str:
    """A JSON string is also a valid string in YAML, TOML, Python and R."""
    return json.dumps(value, ensure_ascii=False)


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + " }"
    return _string(value)


def fill(template: str, **values: object) -> str:
    return _environment().get_template(f"{template}.j2").render(values)
