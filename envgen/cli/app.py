"""The commands, in the order that `envgen --help` lists them."""

from __future__ import annotations

from typing import Annotated

import typer

import envgen
from envgen.cli import bundles, doctor, living, lookups, options, questions, running, targets

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"envgen {envgen.__version__}")
        raise typer.Exit


@app.callback()
def _envgen(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
    verbose: options.Verbose = False,
) -> None:
    """From a GPU name to a TensorFlow environment that fits it, and a test that it works.

    \b
    Examples:
      envgen make --gpu "Quadro T1000" --os windows
      envgen install
    """


app.command("make", help=targets.MAKE_HELP)(targets.plan_or_make)
app.command("plan", help=targets.PLAN_HELP)(targets.plan_or_make)
for first in (questions.init, bundles.install, bundles.uninstall):
    app.command(first.__name__)(first)
app.command("run", context_settings=running.RUN_SETTINGS)(running.run)
for command in (
    living.add,
    living.remove,
    living.sync,
    living.list_,
    living.pack,
    bundles.check,
    bundles.update,
    doctor.doctor,
    lookups.gpu,
    lookups.stacks,
):
    app.command(command.__name__.rstrip("_"))(command)
