"""Prints what each dotted name on standard input is: a module, a value, or its parameters."""

import importlib
import inspect
import json
import sys

from tensorflow.python.util.tf_decorator import unwrap


def find(dotted):
    parent, _, name = dotted.rpartition(".")
    above = find(parent) if parent else None
    return getattr(above, name) if hasattr(above, name) else importlib.import_module(dotted)


def described(found):
    if inspect.ismodule(found):
        return ["module"]
    if not callable(found):
        return [type(found).__name__]
    found = unwrap(found)[1]
    parameters = inspect.signature(found.__init__ if inspect.isclass(found) else found).parameters
    plain = (bool, int, float, str, type(None))
    return [
        f"{name}={each.default!r}" if isinstance(each.default, plain) else name
        for name, each in parameters.items()
    ]


print(json.dumps({dotted: described(find(dotted)) for dotted in sys.stdin.read().split()}))
