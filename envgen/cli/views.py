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
    from envgen.catalog.stacks import BACKENDS

    if not made.written:
        say(f"{made.folder} is up to date.")
        return
    for target, keys in zip(made.summaries, made.targets, strict=True):
        _show_contents(target)
        if added := keys["added"]:
            shown = ", ".join(f"{a['name']} {a['version']} ({a['evidence']})" for a in added)
            meaning = (
                "Untested means that envgen's own tests have not used it"
                if any(each["evidence"] == "untested" for each in added)
                else "Tested means really used"
            )
            say(f"{shown}. {meaning} with this {BACKENDS[target.backend]}.", "  Added   ")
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


def show_synced(synced: Synced, stages_shown: bool, *, with_changes: bool) -> None:
    if synced.smoke_test is None:
        say(f"{synced.prefix} is up to date.")
        return
    if synced.changes and with_changes:
        show_changes(synced.changes)
        say()
    _show_test(synced.smoke_test, stages_shown)
    show_findings(synced.findings)
    say(f"{synced.prefix} {'is back as it was' if synced.restored else 'is now up to date'}.")


def _show_test(report: Mapping[str, Any], stages_shown: bool) -> None:
    if stages_shown:
        return
    for stage in (stage for stage in report["stages"] if stage["detail"] != "not run: --only"):
        say(stage["detail"], f"  {stage['name']:<12}{stage['status']:<9}")
        for key in ("cause", "fix"):
            if stage.get(key):
                say(stage[key], f"    {key}: ")
    say(report["summary"])


def show_installed(installed: Installed, stages_shown: bool) -> None:
    _show_test(installed.smoke_test, stages_shown)
    show_findings(installed.findings)
    if installed.restored:
        say(f"The environment that was at {installed.prefix} is back, unchanged.")
        return
    say(f"Its Python is {installed.python}")
    command("Use it with:", command_for("run", installed.bundle, "python"))
    if installed.activate:
        say(f"Or activate it with: {installed.activate}")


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
