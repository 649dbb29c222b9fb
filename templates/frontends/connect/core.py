"""The environment, and what a front end may ask for."""

import collections
import hashlib
import os

HERE = os.path.dirname(os.path.abspath(globals().get("__file__", "")))
WINDOWS = os.name == "nt"
# Front end -> a function that takes the Job and returns the Edits that connect it.
CONNECTORS = collections.OrderedDict()
# With `block`, the content is a marked run of lines in a file that is otherwise the user's,
# or None to take envgen's lines out.
Edit = collections.namedtuple("Edit", "path content block")
# A file has one block for the environment that was connected last, or one for each, or one that
# is the same on every machine and so may be committed. Records hold these values.
LAST, EACH, SHARED = True, "each", "shared"
SHARED_SIGN = "envgen-shared"


class Refused(Exception):
    """A front end cannot be connected. The message says why, and what to do."""


def connector(name):
    def register(function):
        CONNECTORS[name] = function
        return function

    return register


class Job:
    def __init__(self, prefix, options):
        self.prefix = prefix
        self.options = options
        self.bundle = os.path.abspath(options.bundle or HERE)
        self.own_folder = os.path.join(prefix, "etc", "envgen")
        self.is_conda = os.path.isdir(os.path.join(prefix, "conda-meta"))
        # Whatever is written bears this, so that only this environment's own work is undone.
        place = os.fsencode(os.path.normcase(os.path.realpath(prefix)))
        self.sign = "envgen-" + hashlib.sha256(place).hexdigest()[:10]
        self.said = {"changes": [], "notes": [], "warnings": [], "errors": []}
        self.record = []  # What it is connected to: each a front_end, a path and a block.
        self.files = []  # Those changed, or with --dry-run those that would be.

    def note(self, text):
        self.said["notes"].append(text)

    def warn(self, text):
        self.said["warnings"].append(text)

    def inside(self, *parts):
        return os.path.join(self.prefix, *parts)

    @property
    def python(self):
        if not WINDOWS:
            return self.inside("bin", "python")
        return self.inside("python.exe") if self.is_conda else self.inside("Scripts", "python.exe")

    @property
    def micromamba(self):
        return self.inside(
            *(("Library", "bin", "micromamba.exe") if WINDOWS else ("bin", "micromamba"))
        )

    @property
    def program_folders(self):
        """What activating puts on PATH."""
        if WINDOWS and self.is_conda:
            return [self.prefix, self.inside("Library", "bin"), self.inside("Scripts")]
        return [os.path.dirname(self.python)]
