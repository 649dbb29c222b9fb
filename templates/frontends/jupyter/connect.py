"""Jupyter: a kernel in the user's own folder, which every Jupyter reads."""

import json
import os
import sys

from ..connect.core import WINDOWS, Edit, Refused, connector
from ..connect.files import read


def kernels_folder():
    home = os.path.expanduser("~")
    if os.environ.get("JUPYTER_DATA_DIR"):
        data = os.environ["JUPYTER_DATA_DIR"]
    elif WINDOWS:
        data = os.path.join(os.environ.get("APPDATA") or os.path.join(home, ".jupyter"), "jupyter")
    elif sys.platform == "darwin":
        data = os.path.join(home, "Library", "Jupyter")
    else:
        shared = os.environ.get("XDG_DATA_HOME") or os.path.join(home, ".local", "share")
        data = os.path.join(shared, "jupyter")
    return os.path.join(data, "kernels")


def kernel_to_update(job, path):
    """What to keep of the kernel at this path, or None if it is somebody else's."""
    content = read(path)
    if content is None:
        return {}
    try:
        kernel = json.loads(content.decode("utf-8-sig"))
        if kernel["metadata"]["envgen"] == job.sign:
            return dict(kernel, env=dict(kernel.get("env", {})))
        # Another project's Python may be away for now, as on a disk that is not mounted.
        was_ours = any(entry["path"] == path for entry in job.record)
        return {} if was_ours and not os.path.exists(kernel["argv"][0]) else None
    except (ValueError, LookupError, TypeError):
        return None


@connector("jupyter")
def connect_jupyter(job, settings):
    folder = os.path.abspath(job.options.kernels or kernels_folder())
    usual, spare = (
        os.path.join(folder, settings["kernel"] + ending, "kernel.json")
        for ending in ("", "-" + job.sign[-6:])
    )
    # The name goes to the first project that asks. Another's kernel also shows its folder.
    taken = os.path.exists(spare) or kernel_to_update(job, usual) is None
    path = spare if taken else usual
    kernel = kernel_to_update(job, path)
    if kernel is None:
        raise Refused("{} is damaged or not envgen's. Delete it, and connect again".format(path))
    title = settings["title"] + (" in " + job.prefix if taken else "")
    # The user may have added arguments.
    arguments = kernel.get("argv", [])[1:] or [
        "-m",
        "ipykernel_launcher",
        "-f",
        "{connection_file}",
    ]
    kernel.update(argv=[job.python, *arguments], display_name=title, language="python")
    kernel.setdefault("metadata", {"debugger": settings["debugger"]})["envgen"] = job.sign
    # So that !pip is this environment's, and conda's Python on Windows finds its own DLLs.
    folders = [one.replace("$", "$$") for one in job.program_folders]
    kernel.setdefault("env", {}).setdefault("PATH", os.pathsep.join([*folders, "${PATH}"]))
    job.note('In Jupyter or VS Code, choose the kernel "{}".'.format(title))
    if settings["server"]:
        job.note('Start JupyterLab with: "{}" -m jupyterlab'.format(job.python))
    content = json.dumps(kernel, indent=1, sort_keys=True) + "\n"
    return [Edit(path, content.encode(), block=False)]
