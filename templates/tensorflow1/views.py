"""Modules that show TensorFlow 1 to the user's code, and the real TensorFlow to its own."""

import importlib
import json
import logging
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

with open(os.path.join(os.path.dirname(__file__), "names.json")) as _file:
    _TABLE = json.load(_file)
# Each name that tensorflow.compat.v1 lacks, and the dotted name of what takes its place.
_SUCCESSORS = _TABLE["successors"]
_VERSIONS = ("tensorflow.__version__", "tensorflow.VERSION", "tensorflow.version.VERSION")
# The modules that differ from those of tensorflow.compat.v1.
_FOLDERS = {
    name.rsplit(".", depth)[0]
    for name in (*_SUCCESSORS, *_VERSIONS, *_TABLE["unserved"])
    for depth in range(1, name.count(".") + 1)
}
_REMOVED_PARTS = ("tensorflow.contrib", "tensorflow.examples")
_ADVICE = (
    "Rewrite that part, or use real TensorFlow 1.15 on the CPU: "
    "envgen make --out cpu-env --gpu none --tensorflow 1.15"
)

_behaves_as_version_1 = False


class _View(ModuleType):
    """`old` is this module in TensorFlow 1, and `real` in the host. Either may be None."""

    __slots__ = ("_old", "_real")

    def __init__(self, name, old, real):
        super().__init__(name)
        self._old, self._real = old, real
        self.__path__ = getattr(real, "__path__", [])
        self.__spec__ = ModuleSpec(name, None, origin=getattr(real, "__file__", None))
        self.__spec__.submodule_search_locations = self.__path__
        if self.__spec__.origin:
            self.__file__ = self.__spec__.origin

    def __getattr__(self, attribute):
        if self._real is not None and _is_asked_by_the_host():
            return getattr(self._real, attribute)
        if attribute == "__all__":
            return [name for name in dir(self) if not name.startswith("_")]
        if not attribute.startswith("_"):
            _behave_as_version_1()
        name = self.__name__ + "." + attribute
        if name in _VERSIONS:
            return _TABLE["version"]
        if name in _SUCCESSORS:
            return _resolve(_SUCCESSORS[name])
        if name in _FOLDERS:
            return importlib.import_module(name)
        try:
            return getattr(self._old, attribute)
        except AttributeError:
            if _is_removed(name):
                raise AttributeError(_not_served(name)) from None
            message = "module {!r} has no attribute {!r}".format(self.__name__, attribute)
            raise AttributeError(message) from None

    def __dir__(self):
        known = (name.rpartition(".") for name in (*_SUCCESSORS, *_FOLDERS))
        own = {last for parent, _, last in known if parent == self.__name__}
        return sorted(own.union(dir(self._old) if self._old is not None else ()))


class _HostLoader(SourceFileLoader):
    """Loads the real TensorFlow, and then puts views in its place."""

    def exec_module(self, module):
        super().exec_module(module)
        for name, successor in _TABLE["private"].items():
            parent, _, attribute = name.rpartition(".")
            if not hasattr(_resolve(parent), attribute):
                setattr(_resolve(parent), attribute, _resolve(successor))
        old = module.compat.v1
        for name, real in list(sys.modules.items()):
            part = _part_of(old, name) if name.startswith("tensorflow.") else None
            if part is not None:
                sys.modules[name] = _View(name, part, real)
        sys.modules["tensorflow"] = _View("tensorflow", old, module)
        if not _is_asked_by_the_host():
            _behave_as_version_1()


class _ViewLoader:
    def __init__(self, view):
        self._view = view

    def create_module(self, spec):
        return self._view

    def exec_module(self, module):
        pass


def spec_of(name, path):
    """None leaves the module to Python's usual search, as for tensorflow.python."""
    if name == "tensorflow":
        spec = PathFinder.find_spec(name, path)
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _HostLoader(name, spec.origin)
        return spec
    parent, _, attribute = name.rpartition(".")
    above = sys.modules.get(parent)
    if not isinstance(above, _View) or name == "tensorflow.compat":
        return None
    if name in _SUCCESSORS:
        old = _resolve(_SUCCESSORS[name])
    else:
        old = getattr(above._old, attribute, None)
    if isinstance(old, ModuleType) or name in _FOLDERS:
        view = _View(name, old, getattr(above._real, attribute, None))
        return ModuleSpec(name, _ViewLoader(view), is_package=True)
    if _is_removed(name):
        # Python would swallow a ModuleNotFoundError in `from tensorflow.contrib import x`.
        raise ImportError(_not_served(name))
    return None


def _part_of(old, name):
    """tensorflow.compat's modules say in their names which version they are, and need no view."""
    for attribute in name.split(".")[1:]:
        old = getattr(old, attribute, None) if attribute != "compat" else None
    return old if isinstance(old, ModuleType) else None


def _resolve(dotted):
    found = None
    for number, attribute in enumerate(dotted.split("."), 1):
        if isinstance(found, _View):
            found = found._real
        if hasattr(found, attribute):
            found = getattr(found, attribute)
        else:
            found = importlib.import_module(".".join(dotted.split(".")[:number]))
    return found


def _is_asked_by_the_host():
    """Whether the nearest code that is not import machinery is TensorFlow's or its tools'."""
    frame = sys._getframe()
    while frame is not None:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package not in ("importlib", "_frozen_importlib", __package__):
            return package in _TABLE["host_packages"]
        frame = frame.f_back
    # R calls in from C, with no Python frame.
    return False


def _behave_as_version_1():
    """Not before the user's code asks: TensorBoard's own process needs TensorFlow 2's behaviour."""
    global _behaves_as_version_1
    if _behaves_as_version_1:
        return
    _behaves_as_version_1 = True
    real = sys.modules["tensorflow"]._real
    # It warns of a deprecation that the user's code has no part in.
    logger = real.get_logger()
    level = logger.level
    logger.setLevel(logging.ERROR)
    for name, successor in _TABLE["moved_modules"].items():
        sys.modules[name] = importlib.import_module(successor)
    real.compat.v1.disable_v2_behavior()
    logger.setLevel(level)
    # From Ampere on, TensorFlow 2 multiplies float32 with 10 bits of precision unless told not to.
    real.config.experimental.enable_tensor_float_32_execution(False)


def _is_removed(name):
    is_special = name.rpartition(".")[2].startswith("__")
    return name in _TABLE["unserved"] or (name.startswith(_REMOVED_PARTS) and not is_special)


def _not_served(name):
    message = (
        "{} is not served by this environment, which runs TensorFlow 1 code on TensorFlow {}. "
    )
    return message.format(name, sys.modules["tensorflow"]._real.__version__) + _ADVICE
