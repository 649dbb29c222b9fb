"""A JSON Schema of envgen.yml, for completion in editors."""

from __future__ import annotations

import json
from typing import Any

from envgen.catalog.runtimes import SOURCES
from envgen.catalog.stacks import BACKENDS
from envgen.target.formats import FORMATS
from envgen.target.manifest import MAX_TARGETS
from envgen.target.options import HELP, LISTS, SWITCHES
from envgen.target.osnames import LABELS
from envgen.target.values import EXPORTS, FRONT_ENDS

_SUGGESTIONS = {
    "os": LABELS,
    "for": FRONT_ENDS,
    "cuda-from": SOURCES,
    "export": EXPORTS,
    "backend": BACKENDS,
    "arch": ("x86-64", "arm64"),
}


def schema_text(comment: str) -> str:
    shared = {key: {"$ref": f"#/definitions/{key}"} for key in HELP}
    target = {"type": ["object", "null"], "properties": shared, "additionalProperties": False}
    schema = {
        "$comment": comment,
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "envgen.yml",
        **target,
        "properties": {
            "format": {"enum": [known.number for known in FORMATS]},
            "same-tensorflow": {
                "description": "Whether all targets get the same TensorFlow and Keras.",
                "type": "boolean",
                "default": True,
            },
            "targets": {
                "description": "Named targets. Each builds on the top-level keys.",
                "type": "object",
                "maxProperties": MAX_TARGETS,
                "additionalProperties": target,
            },
            **shared,
        },
        "definitions": {key: {"description": text, **_value(key)} for key, text in HELP.items()},
    }
    return json.dumps(schema, indent=1) + "\n"


def _value(key: str) -> dict[str, Any]:
    if key in SWITCHES:
        return {"type": "boolean"}
    if key == "indexes":
        names = {"type": ["string", "array", "null"], "items": {"type": "string"}}
        parts = {"url": {"type": "string"}, "packages": names}
        entry = {"properties": parts, "required": ["url"], "additionalProperties": False}
        return {"type": ["object", "null"], "additionalProperties": {"type": "object", **entry}}
    # Editors read an unquoted 3.10 as a number. envgen reads it as it is written.
    kinds = ["string", "number", "null"]
    examples = {"examples": list(_SUGGESTIONS[key])} if key in _SUGGESTIONS else {}
    if key in LISTS:
        return {"type": [*kinds, "array"], "items": {"type": kinds, **examples}, **examples}
    return {"type": kinds, **examples}
