"""The commands that look something up."""

from __future__ import annotations

from typing import Annotated

import typer

from envgen.base.folders import user_path
from envgen.cli import options
from envgen.cli.output import heading, say, show_json, table
from envgen.hardware.gpu import Machine
from envgen.target.osnames import LABELS


def gpu(
    name: options.GpuName = None,
    from_smi: options.FromSmi = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Say what a card is.

    \b
    Examples:
      envgen gpu
      envgen gpu "1050ti 4 GB"
      envgen gpu g4dn.xlarge
    """
    if name:
        from envgen.hardware.names import identify

        machine = Machine(gpus=(identify(" ".join(name)),))
    else:
        from envgen.resolve.request import read_machine

        machine = read_machine(from_smi and user_path(from_smi))
    if as_json:
        show_json(machine.to_json())
        return
    for card in machine.gpus:
        facts = [card.architecture]
        facts += [f"compute capability {card.compute_capability}"] * bool(card.compute_capability)
        facts += [f"last driver R{card.last_driver}"] * bool(card.last_driver)
        facts += ["in an Arm machine"] * bool(card.arm_host and card.kind == "nvidia")
        say(f"{card.name}: {', '.join(facts)}")
    if machine.driver:
        say(f"Driver {machine.driver}" + (f" on {LABELS[machine.os]}" if machine.os else ""))
    if machine.problem:
        say(machine.problem, "warning: ", "  ", error=True)


def stacks(
    os: Annotated[str | None, typer.Option("--os", help="Only this system's.")] = None,
    backend: options.Backend = None,
    cpu: Annotated[bool, typer.Option("--cpu", help="Those for a machine with no GPU.")] = False,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """List every set of versions, and how far it was tested.

    \b
    Examples:
      envgen stacks --os windows
      envgen stacks --backend torch
    """
    from envgen.catalog.platforms import platforms
    from envgen.catalog.stacks import TENSORFLOW, Line
    from envgen.catalog.table import cells, headings, stack_rows
    from envgen.target import values

    line = Line(values.backend(backend or TENSORFLOW), on_cpu=cpu)
    rows = stack_rows(values.platform(os, line) if os else None, line)
    if as_json:
        show_json({"stacks": rows})
        return
    for platform in dict.fromkeys(row["os"] for row in rows):
        heading(platforms()[platform].title)
        table([headings(line), *(cells(row) for row in rows if row["os"] == platform)])
        say()
    say(
        "Each row is a stack: a set of versions that work together. Cards are NVIDIA's numbers "
        "for a card's generation, its compute capability; `envgen gpu NAME` gives yours."
    )
    if all(row["evidence"] != "run-on-gpu" for row in rows) and not cpu:
        say("None has been run on a real GPU.")
    for row in rows:
        if row["failure"]:
            say(row["failure"], f"{row['stack']} failed: ", "  ")
