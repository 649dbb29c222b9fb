"""Points the back end at this environment's CUDA. Every Python start runs this: keep it tiny."""

import os
import site
import sys


class _Trigger:
    """An import finder that finds nothing: it only notices what is being imported."""

    def find_spec(self, name, path=None, target=None):
        package = name.partition(".")[0]
        if package in ("tensorflow", "keras", "tf_keras", "torch", "jax"):
            caller = sys._getframe(1).f_back
            # importlib.util.find_spec() only asks whether a package is installed.
            if caller is None or caller.f_globals.get("__name__") != "importlib.util":
                _before(package)
        elif name in ("numpy", "scipy") and "R_HOME" in os.environ and sys.platform == "linux":
            _once("shield_blas", name)


_done = set()
problems = []


def activate(cuda=True):
    """Set the variables and load CUDA, once. Never raises: see `problems`."""
    for step in ("set_variables", "prepare_cuda") if cuda else ("set_variables",):
        _once(step)


def _before(package):
    if "rpytools" in sys.modules:  # reticulate's own module: this Python runs inside R.
        from .r_project import refuse_another_project

        refuse_another_project()
    try:
        from .layout import SETTINGS
    except Exception as error:
        problems.append(repr(error))
        return
    activate(cuda=package in SETTINGS["cuda_users"])
    if package == "keras":
        _once("suit_r")


def _once(step, *arguments):
    if (step, arguments) not in _done:
        _done.add((step, arguments))
        try:
            from . import prepare

            problems.extend(getattr(prepare, step)(*arguments))
        except Exception as error:
            problems.append(repr(error))


def library_folders():
    """The folders that hold this environment's CUDA libraries. Loads nothing."""
    from . import layout

    return layout.library_folders()


def loaded_libraries():
    """File name -> path of each CUDA library now in this process, whoever loaded it."""
    from . import loader

    return {name: path for name, path in loader.loaded_files() if loader.is_cuda_library(name)}


def _leave_user_site():
    """Python puts ~/.local before a conda environment, and has already run its .pth files."""
    own = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    user = site.USER_SITE if site.ENABLE_USER_SITE else None
    if not user or own.startswith(user):
        return
    site.ENABLE_USER_SITE = False
    if user in sys.path and own in sys.path:
        for name, module in list(sys.modules.items()):
            places = getattr(module, "__dict__", {})
            paths = [places.get("__file__") or "", *(places.get("__path__") or ())]
            if any(path.startswith(user) for path in paths):
                del sys.modules[name]
                sys.meta_path[:] = [
                    f for f in sys.meta_path if getattr(f, "__module__", "") != name
                ]
        # What lies between the two was added by those .pth files.
        del sys.path[sys.path.index(user) : max(sys.path.index(own), sys.path.index(user) + 1)]


def _reach_condas_dlls():
    """Before 3.8, conda's Python finds OpenSSL and SQLite on PATH, as activating leaves it."""
    folder = os.path.join(sys.prefix, "Library", "bin")
    path = os.environ.get("PATH", "")
    if os.path.isdir(folder) and folder not in path.split(os.pathsep):
        os.environ["PATH"] = folder + os.pathsep + path


_leave_user_site()
if os.name == "nt" and sys.version_info < (3, 8):
    _reach_condas_dlls()
sys.meta_path.insert(0, _Trigger())
