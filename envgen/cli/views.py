"""How each result reads in a terminal."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from envgen.bundle.finding import command_for, naming
from envgen.cli.output import Console, bullets, command, heading, line, say, table
from envgen.findings import Finding

if TYPE_CHECKING:
    from envgen.bundle.changes import Change
    from envgen.commands.install import Installed
    from envgen.commands.sync import Synced
    from envgen.model.summary import Rejection, Summary
    from envgen.resolve.draft import Made

_MOST_ADDED = 8
_MOST_LOG_LINES = 12


def few(names: Sequence[str], most: int) -> str:
    more = len(names) - most
    return ", ".join(names) if more < 2 else f"{', '.join(names[:most])} and {more} more"


def show_plan(targets: Sequence[Summary], bundle: Path) -> None:
    from envgen.catalog.stacks import BACKENDS

    for number, target in enumerate(targets):
        if number:
            say()
        _show_contents(target)
        _show_needs_and_proof(target)
        say()
        heading("Why these versions")
        bullets(naming(bundle, reason) for reason in target.reasons)
        if target.rejected:
            say()
            heading(f"Why not a newer {BACKENDS[target.backend]}")
            bullets(naming(bundle, text) for text in _grouped(target.rejected))
        if target.warnings:
            say()
            heading("Warnings")
            bullets(target.warnings)


def show_warnings(targets: Sequence[Summary]) -> None:
    for target in targets:
        for warning in target.warnings:
            Console().warning(f"{target.label}: {warning}" if target.label else warning)


def show_made(made: Made) -> None:
    if not made.written:
        say(f"{made.folder} is up to date.")
        return
    for target, added in zip(made.summaries, made.added, strict=True):
        _show_contents(target)
        if added:
            say(few([f"{each.name} {each.version}" for each in added], _MOST_ADDED), "  Added   ")
        if target.rejected:
            say(naming(made.folder, target.reasons[0]), "  Why     ")
        _show_needs_and_proof(target)
        say()
    if made.changes:
        show_changes(made.changes)
        say()
    show_warnings(made.summaries)
    command(f"Wrote {made.folder}. Commit it, then run:", command_for("install", made.folder))


def show_changes(changes: Sequence[Change]) -> None:
    """Markdown, for a pull request."""
    for label, group in groupby(changes, key=lambda change: change.target):
        if label:
            line(f"\n**{label}**\n")
        rows = [("Package", "From", "Old", "New")]
        rows += [(c.name, c.manager, c.old or "(added)", c.new or "(removed)") for c in group]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in (rows[0], ["-" * width for width in widths], *rows[1:]):
            line(f"| {' | '.join(map(str.ljust, row, widths))} |")


def show_findings(findings: Sequence[Finding]) -> None:
    """Findings with one cause and one fix read as one."""
    for (severity, code, cause, fix), group in groupby(
        findings, key=lambda f: (f.severity, f.code, f.cause, f.fix)
    ):
        say(f"{cause} [{code}]", f"{severity}: ", "  ")
        for finding in group:
            for text in finding.evidence.splitlines():
                say(text, "  | ")
        for number, text in enumerate(fix.splitlines()):
            first = "       " if number else "  fix: "
            if text.startswith("envgen ") or " -m pip install " in text:
                line(first + text)  # A wrapped command cannot be pasted.
            else:
                say(text, first)


def show_synced(synced: Synced) -> None:
    if synced.smoke_test is None:
        say(f"{synced.prefix} is up to date.")
        return
    if synced.changes:
        show_changes(synced.changes)
        say()
    _show_test(synced.smoke_test)
    show_findings(synced.findings)
    say(f"{synced.prefix} {'is back as it was' if synced.restored else 'is now up to date'}.")


def _show_test(report: Mapping[str, Any]) -> None:
    """A success is its verdict alone. --verbose has shown every stage."""
    stages = [] if report["ok"] else report["stages"]
    for stage in (each for each in stages if not each["detail"].startswith("not run: ")):
        say(stage["detail"], f"  {stage['name']:<12}{stage['status']:<9}")
        if stage["status"] == "failed" and stage["name"] != "driver":
            for text in stage.get("log", "").splitlines()[-_MOST_LOG_LINES:]:
                say(text, "    | ")
    for text in report["summary"].splitlines():
        say(text, "", "  ")


def show_installed(installed: Installed) -> None:
    _show_test(installed.smoke_test)
    show_findings(installed.findings)
    if installed.restored:
        say(f"The environment that was at {installed.prefix} is back, unchanged.")
        return
    command("Its Python is", str(installed.python))
    if not installed.ok:
        command("It is kept. To test it again, run:", command_for("sync", installed.bundle))
        return
    say("In VS Code or PyCharm, select that Python as the interpreter.")
    if installed.activate:
        command("In a terminal, activate it with:", installed.activate)
    command("Use it with:", command_for("run", installed.bundle, "python"))


def _show_contents(target: Summary) -> None:
    label = f"{target.label}: " if target.label else ""
    heading(f"{label}{target.title} for {target.machine}")
    keras = target.keras + {"keras": "", None: " (tf.keras)"}.get(
        target.keras_package, f" ({target.keras_package})"
    )
    rows = [("Python", target.python), ("Keras", keras)]
    if target.cuda_from:
        where = "which you install" if target.cuda_from == "system" else "inside the environment"
        rows.append(("CUDA", f"{target.cuda} with cuDNN {target.cudnn}, {where}"))
    elif target.metal:
        rows.append(("Metal", f"tensorflow-metal {target.metal}"))
    table(rows, indent="  ")


def _show_needs_and_proof(target: Summary) -> None:
    say(target.machine_needs, "  Needs   ")
    say(target.tested, "  Tested  ")


def _grouped(rejected: Sequence[Rejection]) -> list[str]:
    lines = []
    for reason, group in groupby(rejected, key=lambda rejection: rejection.reason):
        newest, *older = (rejection.tensorflow for rejection in group)
        lines.append(f"{older[-1]} to {newest}: each {reason}." if older else f"{newest} {reason}.")
    return lines
