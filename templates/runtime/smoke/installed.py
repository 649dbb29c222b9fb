"""Compares what is installed with its records."""

import json
import os
import re
import sys

from ..shared.installed import recorded_files

CONDA_RECORDS = os.path.join(sys.prefix, "conda-meta")
_METADATA = re.compile(r"(.*site-packages[/\\][^/\\]+\.(?:dist-info|egg-info|egg))(?:$|[/\\])")
_CUDA_PAYLOAD = re.compile(r"(\.so(\.\d+)*|\.dll|\.bc|[/\\]ptxas(\.exe)?)$")


def same_version(one, other):
    def canonical(version):
        version = re.sub(r"[-_.]?([a-z]+)[-_.]?", r"\1", version.lower())
        return re.sub(r"(\.0)+$", "", re.sub(r"(?<!\d)0+(?=\d)", "", version))

    return canonical(one) == canonical(other)


def is_as_conda_left_it(conda_package, pip_package):
    """Then conda's record alone has its version: conda's 48.0.0 may call itself 48.0.0.post1."""
    files = conda_package and recorded_files(conda_package)
    if not files:
        return False
    found = (_METADATA.match(path) for path, _ in files)
    records = {match.group(1) for match in found if match}
    if pip_package is None:  # Some have no record for pip, or one of another name.
        return all(map(os.path.exists, records))
    own = os.path.realpath(pip_package.record)
    return len(pip_package.versions) == 1 and own in map(os.path.realpath, records)


def commit_of(package):
    """The git commit that it was built from. None if its installer does not say."""
    try:
        with open(os.path.join(package.record, "direct_url.json"), encoding="utf-8") as file:
            return json.load(file)["vcs_info"]["commit_id"]
    except (OSError, ValueError, LookupError):
        return None


def damaged_files(package):
    """The package's libraries and tools that are gone, or not of the recorded size."""
    damaged = []
    for path, size in recorded_files(package) or ():
        if not _CUDA_PAYLOAD.search(path):
            continue
        if not os.path.exists(path):
            damaged.append("{} is missing".format(os.path.basename(path)))
        elif size and size != str(os.path.getsize(path)):
            damaged.append("{} was changed or cut short".format(os.path.basename(path)))
    return damaged
