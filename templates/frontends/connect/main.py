"""Connects or undoes, and keeps the record of what is connected."""

import argparse
import contextlib
import glob
import json
import os
import sys

from .core import CONNECTORS, LAST, SHARED, SHARED_SIGN, Job, Refused
from .files import read, with_block, without_block, write
from .git import is_tracked
from .settings import SETTINGS


def parse_options():
    parser = argparse.ArgumentParser(description="Connect this environment to its front ends.")
    add = parser.add_argument
    add("--undo", action="store_true", help="take back what this script changed")
    add("--dry-run", action="store_true", help="say what would change, and change nothing")
    add("--project", metavar="DIR", help="the R project (default: the one around this bundle)")
    add("--kernels", metavar="DIR", help="where Jupyter keeps kernels (default: your own folder)")
    add("--prefix", metavar="DIR", help="with --undo: the environment, if its Python is broken")
    add("--bundle", metavar="DIR", help="the bundle's folder (default: this script's)")
    add("--json", action="store_true", help="print the result as JSON")
    options = parser.parse_args()
    if options.prefix and not options.undo:
        parser.error("--prefix goes with --undo: to connect, use the environment's own Python")
    if not options.prefix and "envgen_hook" not in sys.modules:
        parser.error("{} is not the environment's Python: use that one".format(sys.executable))
    return options


def record_path(job):
    return os.path.join(job.own_folder, "connections.json")


def read_record(job):
    try:
        entries = json.loads((read(record_path(job)) or b"[]").decode())
        return [{key: one[key] for key in ("front_end", "path", "block")} for one in entries]
    except (OSError, ValueError, KeyError, TypeError):
        job.warn("{} is damaged, so earlier connections are unknown.".format(record_path(job)))
        return []


def write_record(job, entries):
    # The smoke test of an older bundle starts R beside the last of R's files.
    entries = sorted(entries, key=lambda one: os.path.basename(one["path"]).startswith(".Renviron"))
    try:
        if not job.options.dry_run and (entries or os.path.exists(record_path(job))):
            write(record_path(job), json.dumps(entries, indent=1).encode() if entries else None)
    except OSError as error:
        job.warn("Cannot keep a record ({}): undo with this script and its options.".format(error))


def change(job, path, content):
    before = read(path)
    if content == before:
        return
    if not job.options.dry_run:
        write(path, content)
    job.files.append(path)
    verb = "remove" if content is None else "create" if before is None else "update"
    done = "Would " + verb if job.options.dry_run else verb.capitalize() + "d"
    job.said["changes"].append("{} {}".format(done, path))


def keep_only(job, path, rest):
    """A file that held nothing but envgen's lines goes."""
    change(job, path, rest if rest or os.path.islink(path) else None)


@contextlib.contextmanager
def reporting(job, front_end):
    """One front end's trouble does not stop the others."""
    try:
        yield
    except (Refused, OSError) as error:
        hint = "" if isinstance(error, Refused) else ". Make it writable, and run connect.py again"
        job.said["errors"].append("{}: {}{}.".format(front_end, error, hint))


def wanted(job, front_end):
    edits = CONNECTORS[front_end](job, SETTINGS["front_ends"][front_end])
    return [({"front_end": front_end, "path": e.path, "block": e.block}, e.content) for e in edits]


def sign_of(job, entry):
    return SHARED_SIGN if entry["block"] == SHARED else job.sign


def others_rely_on(job, path):
    """For shared lines: teammates do once it is committed, as does another environment here."""
    beside = glob.glob(os.path.join(glob.escape(os.path.dirname(path)), ".Renviron*"))
    texts = (without_block(read(one) or b"", job.sign) for one in beside)
    return is_tracked(path) or any(text != without_block(text) for text in texts)


def undo_one(job, entry):
    path, sign = entry["path"], sign_of(job, entry)
    content = read(path) or b""
    if sign.encode() not in content or (entry["block"] == SHARED and others_rely_on(job, path)):
        return
    if not entry["block"]:
        change(job, path, None)
        with contextlib.suppress(OSError):
            os.rmdir(os.path.dirname(path))
        return
    rest = without_block(content, sign)
    if rest == content:
        raise Refused("envgen's lines in {} were edited: delete them".format(path))
    keep_only(job, path, rest)


def undo(job, entries):
    """Returns the entries that could not be undone."""
    left = list(entries)
    for entry in entries:
        with reporting(job, entry["front_end"]):
            undo_one(job, entry)
            left.remove(entry)
    return left


def drop(job, is_stale):
    stale = [entry for entry in job.record if is_stale(entry)]
    job.record = [entry for entry in job.record if entry not in stale] + undo(job, stale)


def connect_one(job, front_end):
    planned = wanted(job, front_end)
    for entry, content in planned:
        path = entry["path"]
        if content is None:
            keep_only(job, path, without_block(read(path)))
        elif entry["block"]:
            sign = sign_of(job, entry)
            replaced = "" if entry["block"] == LAST else sign
            change(job, path, with_block(path, read(path) or b"", content, sign, replaced))
        else:
            change(job, path, content)
        job.record = [other for other in job.record if other["path"] != path] + [entry]
    # An environment that was renamed must not keep its old kernel beside the new one.
    paths = [entry["path"] for entry, _ in planned if not entry["block"]]
    beside = {_grandparent(path) for path in paths}
    drop(
        job,
        lambda old: (
            not old["block"] and old["path"] not in paths and _grandparent(old["path"]) in beside
        ),
    )


def _grandparent(path):
    return os.path.dirname(os.path.dirname(path))


def connect(job):
    job.record = read_record(job)
    drop(job, lambda entry: entry["front_end"] not in CONNECTORS)
    for front_end in CONNECTORS:
        notes = list(job.said["notes"])
        with reporting(job, front_end):
            try:
                connect_one(job, front_end)
            except (Refused, OSError):
                job.said["notes"] = notes  # They would say that it is connected.
                raise
    write_record(job, job.record)


def disconnect(job):
    entries = read_record(job)
    # The record may be missing, as in an environment that only its administrator can write to.
    for front_end in CONNECTORS:
        with contextlib.suppress(Refused, OSError):
            planned = wanted(Job(job.prefix, job.options), front_end)
            entries += [entry for entry, _ in planned if entry not in entries]
    write_record(job, undo(job, entries))


def show(job):
    def say(text, stream):
        # An old console or the C locale cannot show every path.
        encoding = stream.encoding or "ascii"
        print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream)

    for line in (job.said["changes"] or ["No file was changed."]) + job.said["notes"]:
        say(line, sys.stdout)
    for kind in ("warning", "error"):
        for line in job.said[kind + "s"]:
            say("{}: {}".format(kind, line), sys.stderr)


def main():
    options = parse_options()
    job = Job(os.path.abspath(options.prefix or sys.prefix), options)
    (disconnect if options.undo else connect)(job)
    if options.json:
        print(json.dumps(dict(job.said, files=job.files), indent=2, sort_keys=True))
    else:
        show(job)
    return 1 if job.said["errors"] else 0


if __name__ == "__main__":
    sys.exit(main())
