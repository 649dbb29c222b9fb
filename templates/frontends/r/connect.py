"""R: lines in the project's .Renviron, which R and RStudio read as they start."""

import contextlib
import ctypes
import glob
import os
import re
import shlex
import shutil
import subprocess
import sys
import time

from ..connect.core import EACH, HERE, LAST, SHARED, WINDOWS, Edit, Refused, connector
from ..connect.files import read, without_block
from ..connect.git import ask_git, is_tracked

# As R's packages load, these overwrite RETICULATE_PYTHON.
_STRONGER = ("KERAS_PYTHON", "TENSORFLOW_PYTHON")
_ASSIGNMENT = re.compile(rb"(?m)^(?:\xef\xbb\xbf)?[ \t]*((\w+)[ \t]*=[^\r\n]*)")
_CHOOSES_PYTHON = re.compile(
    rb"(?m)^[^#\n]*\b(use_(?:python|condaenv|virtualenv)|(?:RETICULATE|KERAS|TENSORFLOW)_PYTHON)\b"
)
_SYSTEM_CRYPTO = ("/usr/lib/*-linux-gnu/libcrypto.so.3", "/usr/lib64/libcrypto.so.3")
_RSTUDIO_FOLDERS = ("/usr/lib/rstudio", "/usr/lib/rstudio-server", "/usr/libexec/rstudio")
# Takes this machine's lines where .Renviron is in version control. R does not read it by itself.
_BESIDE = ".Renviron.envgen"
_DOCUMENTS = 5
_WHEN = "%Y-%m-%d %H:%M:%S"
# On Windows reticulate calls the activate.bat beside its conda program, and micromamba has none.
_WINDOWS_CONDA = (
    ("activate.bat", r'set "PATH=%~f1;%~f1\Library\bin;%~f1\Scripts;%PATH%"'),
    ("micromamba.bat", r'"%~dp0..\..\Library\bin\micromamba.exe" %*'),
)


def r_home():
    """What ~ means to R."""
    if not WINDOWS:
        return os.path.expanduser("~")
    documents = ctypes.create_unicode_buffer(1024)
    ctypes.windll.shell32.SHGetFolderPathW(None, _DOCUMENTS, None, 0, documents)
    return os.environ.get("R_USER") or os.environ.get("HOME") or documents.value


def find_projects(job, settings):
    """The folders whose .Renviron must lead to this environment, the main one last."""
    if job.options.project:
        if not os.path.isdir(job.options.project):
            raise Refused("--project {} is not a folder".format(job.options.project))
        return [os.path.abspath(job.options.project)]
    bundle = os.path.dirname(job.bundle) if settings["in_team"] else job.bundle
    project = find_project(bundle)
    # find_project.R takes a gpu-env with no .Renviron beside it for one that is not installed.
    holder, name = os.path.split(bundle)
    return [holder, project] if name == "gpu-env" and project != holder else [project]


def find_project(bundle):
    """The nearest RStudio project around the bundle, or else the folder that holds the bundle."""
    folder = bundle
    while folder not in (os.path.expanduser("~"), os.path.dirname(folder)):
        if glob.glob(os.path.join(glob.escape(folder), "*.Rproj")):
            return folder
        if os.path.exists(os.path.join(folder, ".git")):
            return bundle if folder == bundle else os.path.dirname(bundle)
        folder = os.path.dirname(folder)
    return os.path.dirname(bundle)


def renviron_line(job, name, path):
    if WINDOWS:
        path = _in_ascii(job, path).replace("\\", "/")
    if re.search(r'[\\"\r\n]|\$\{', path):
        raise Refused("R cannot read the path {!r}. Install with another --prefix".format(path))
    line = '{}="{}"'.format(name, path)
    return line.encode("utf-8") if WINDOWS else os.fsencode(line)


def _in_ascii(job, path):
    """R before 4.2 reads the file in the system's code page, and later ones in UTF-8."""
    if max(path) < "\x80":
        return path
    short = ctypes.create_unicode_buffer(32768)
    # The file's own name stays long, because reticulate looks at it.
    ctypes.windll.kernel32.GetShortPathNameW(job.prefix, short, len(short))
    if short.value and max(short.value) < "\x80":
        return short.value + path[len(job.prefix) :]
    job.warn("R before 4.2 cannot read {}: use a newer R, or another --prefix.".format(path))
    return path


def carried_lines(job, path, own):
    """R reads one .Renviron only, so a new one in the project hides the one at home."""
    home = os.path.join(r_home(), ".Renviron")
    if own or os.path.normcase(home) == os.path.normcase(path):
        return []
    lines = _ASSIGNMENT.findall(without_block(read(home) or b""))
    # The others may be passwords, which must not be copied into a project.
    hidden = sorted({name.decode() for _, name in lines if not name.startswith(b"R_LIBS")})
    if hidden:
        job.warn(
            "In this project R will no longer read {}, which sets {}. Copy what you need into {}, "
            'or call readRenviron("~/.Renviron").'.format(home, ", ".join(hidden), path)
        )
    return [line for line, name in lines if name.startswith(b"R_LIBS")]


def warn_of_shadows(job, project):
    if os.environ.get("R_ENVIRON_USER"):
        job.warn("R_ENVIRON_USER is set, so R will not read the project's .Renviron: unset it.")
    for folder in sorted({project, r_home()}):
        profile = os.path.join(folder, ".Rprofile")
        with contextlib.suppress(OSError):
            for word in _CHOOSES_PYTHON.findall(read(profile) or b"")[:1]:
                job.warn("{} may choose another Python: see its {}.".format(profile, word.decode()))
    venvs = os.environ.get("WORKON_HOME") or os.path.join(r_home(), ".virtualenvs")
    for venv in (os.path.join(venvs, name) for name in ("r-tensorflow", "r-keras")):
        if os.path.isdir(venv) and os.path.realpath(venv) != os.path.realpath(job.prefix):
            job.warn("Outside {}, R will use {} instead of this environment.".format(project, venv))
    if job.is_conda and not WINDOWS and " " in job.prefix:
        job.warn(
            "reticulate cannot start a conda environment with a space in its path. "
            "Install with --venv, or with another --prefix."
        )


def warn_of_accents(job):
    """reticulate writes the long path into a batch file, which cmd reads in another code page."""
    if WINDOWS and max(job.prefix) >= "\x80":
        job.warn(
            "reticulate may not start a conda environment with accents in its path. "
            "Install with --venv, or with a --prefix that has none."
        )


def warn_of_openssl(job):
    """RStudio's R has the system's OpenSSL loaded before Python starts. Rscript does not."""
    systems = [path for pattern in _SYSTEM_CRYPTO for path in glob.glob(pattern)][:1]
    own = os.path.join(sys.base_prefix, "lib", "libcrypto.so.3")
    has_rstudio = shutil.which("rstudio") or any(map(os.path.isdir, _RSTUDIO_FOLDERS))
    if not has_rstudio or not systems or not os.path.exists(own):
        return
    variables = dict(os.environ, LD_PRELOAD=systems[0])
    command = [job.python, "-I", "-c", "import ssl"]
    if subprocess.call(command, env=variables, stderr=subprocess.DEVNULL):
        job.warn(
            "Under RStudio, Python will have no ssl, so downloads fail: this system's OpenSSL is "
            "older than the environment's. Start it as: LD_PRELOAD={} rstudio".format(
                shlex.quote(own)
            )
        )


def supply_conda(job):
    """The conda program without which reticulate binds no conda environment, and its files."""
    edits, conda = [], job.micromamba
    for name, command in _WINDOWS_CONDA if WINDOWS else ():
        conda = os.path.join(job.own_folder, name)
        edits.append(Edit(conda, "@rem {}\r\n@{}\r\n".format(job.sign, command).encode(), False))
    # Older reticulates give up on an environment whose history names no command.
    path = job.inside("conda-meta", "history")
    history = read(path) or b""
    if b"# cmd:" not in history and os.access(os.path.dirname(path), os.W_OK):
        program = "micromamba" if WINDOWS else job.micromamba
        entry = "==> {} <==\n# cmd: {} create --prefix .\n".format(time.strftime(_WHEN), program)
        edits.append(Edit(path, history + os.fsencode(entry), False))
    return conda, edits


def settings_lines(job, settings, project, conda):
    """What R must be told in this project."""
    before = b"\n".join(read(os.path.join(project, name)) or b"" for name in (".Renviron", _BESIDE))
    own = without_block(before)
    set_here = {name.decode() for _, name in _ASSIGNMENT.findall(own)}
    set_before = {name.decode() for _, name in _ASSIGNMENT.findall(before)}
    names = ["RETICULATE_PYTHON"]
    names += [name for name in _STRONGER if name in set_before or name in os.environ]
    for name in names:
        if name in set_here or os.environ.get(name, job.python) != job.python:
            job.warn("Your own {} is overridden in {}.".format(name, project))
    if before != own and job.sign.encode() not in before:
        job.warn("{} was connected to another environment: this one replaces it.".format(project))
    lines = [renviron_line(job, name, job.python) for name in names]
    lines.append(b"RETICULATE_USE_MANAGED_VENV=no")
    if "keras_backend" in settings:
        # library(keras3) makes it tensorflow if it is unset.
        lines.append(b"KERAS_BACKEND=" + settings["keras_backend"].encode())
    if conda and "RETICULATE_CONDA" not in set_here:
        lines.append(renviron_line(job, "RETICULATE_CONDA", conda))
    return lines


def edits_in_project(job, project, lines):
    """The last is of the file that gets these lines, which name folders of this machine."""
    path, beside = (os.path.join(project, name) for name in (".Renviron", _BESIDE))
    before = read(path) or b""
    own = without_block(before)
    if not is_tracked(path) and not os.path.exists(beside):
        return [Edit(path, carried_lines(job, path, own) + lines, LAST)]
    edits = []
    if own != before:
        job.note("{} is in version control, so envgen's lines move to {}.".format(path, _BESIDE))
        edits.append(Edit(path, None, LAST))
    profile = os.path.join(project, ".Rprofile")
    if os.path.exists(profile):  # R then leaves out the one at home, which would find the file.
        line = 'if (file.exists("{0}")) readRenviron("{0}")'.format(_BESIDE)
        edits.append(Edit(profile, [line.encode()], SHARED))
    return [*edits, Edit(beside, lines, LAST)]


def keep_from_git(job, paths):
    """In a repository, by its own list, so that no file of the project changes."""
    patterns, edits = {}, []
    for folder, name in map(os.path.split, paths):
        exclude = ask_git(folder, "rev-parse", "--git-path", "info/exclude")
        if exclude is None:
            edits.append(Edit(os.path.join(folder, ".gitignore"), [b"/" + name.encode()], SHARED))
            continue
        inside = re.sub(r"([][*?\\])", r"\\\1", ask_git(folder, "rev-parse", "--show-prefix"))
        exclude = os.path.realpath(os.path.join(folder, exclude))
        patterns.setdefault(exclude, []).append(os.fsencode("/" + inside + name))
    for exclude, lines in patterns.items():
        # Another folder of this repository may have been connected earlier.
        before = read(exclude) or b""
        others = without_block(before, job.sign).splitlines()
        earlier = [one for one in before.splitlines() if one[:1] == b"/" and one not in others]
        edits.append(Edit(exclude, sorted({*earlier, *lines}), EACH))
    return edits


def r_string(text):
    """A literal in ASCII, which reads the same in any locale."""
    if WINDOWS:
        codes, escape = [ord(one) for one in text.replace("\\", "/")], "\\U{{{:x}}}"
    else:
        codes, escape = list(os.fsencode(text)), "\\x{:02x}"
    shown = (chr(n) if 32 <= n < 127 and chr(n) not in '"\\' else escape.format(n) for n in codes)
    return '"{}"'.format("".join(shown))


def reach_subfolders(job):
    """The user's .Rprofile runs the environment's copy of find_project.R, while that exists."""
    copy = os.path.join(job.own_folder, "find_project.R")
    script = read(os.path.join(HERE, "find_project.R"))
    if script is None:
        raise Refused("find_project.R is gone from the bundle. `envgen make` writes it again")
    profile = os.environ.get("R_PROFILE_USER") or os.path.join(r_home(), ".Rprofile")
    line = "if (file.exists({0})) source({0})".format(r_string(copy))
    return [
        Edit(copy, "# {}\n".format(job.sign).encode() + script, False),
        Edit(os.path.abspath(os.path.expanduser(profile)), [line.encode()], EACH),
    ]


@connector("r")
def connect_r(job, settings):
    projects = find_projects(job, settings)
    conda, edits = None, []
    if job.is_conda:
        warn_of_accents(job)
        conda, edits = supply_conda(job)
    in_projects = [
        edits_in_project(job, project, settings_lines(job, settings, project, conda))
        for project in projects
    ]
    edits += keep_from_git(job, [each[-1].path for each in in_projects])
    edits += [edit for each in in_projects for edit in each]
    warn_of_shadows(job, projects[-1])
    warn_of_openssl(job)
    _advise_on_r(job, projects[-1], settings)
    return edits + reach_subfolders(job)


def _advise_on_r(job, project, settings):
    job.note("Start R or RStudio in {} or below it, or restart it there.".format(project))
    if settings["with_r"]:
        r = job.inside("lib", "R", "bin", "R.exe") if WINDOWS else job.inside("bin", "R")
        job.note("The environment's R is {}. For RStudio, set RSTUDIO_WHICH_R to it.".format(r))
    if not settings["packages_locked"]:
        script = os.path.join(job.bundle, "install_packages.R").replace(os.sep, "/")
        job.note('To get the R packages that suit it, run once in R: source("{}")'.format(script))
    job.note("Never run install_keras() or install_tensorflow(): they delete r-tensorflow first.")
