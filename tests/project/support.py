from pathlib import Path

from envgen import Target
from envgen.project.announcing import notices
from envgen.report import QUIET
from envgen.resolve.request import Request, read_request
from tests.support.project_files import write


def adopted(files, *paths, os="linux", gpu="T4", extras=(), groups=(), **options):
    """Write the files in the working folder, and adopt the paths, or else the folder."""
    write(Path(), files)
    given = [Path(path) for path in paths or ["."]]
    target = Target(gpu=gpu, os=os, **options)
    request = Request(target, from_files=given, extras=extras, groups=groups)
    return read_request(None, request, QUIET).adoption


def one(name, text, **options):
    return adopted({name: text}, name, **options)


def added(adoption):
    return list(adoption.target.add)


def relaxed(adoption):
    return {each.was: each.now for each in adoption.relaxed}


def said(adoption):
    return "\n".join(notices(adoption))
