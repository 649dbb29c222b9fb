"""The commands that take a target."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated

import typer

from envgen import api
from envgen.base.wording import quoted
from envgen.bundle.finding import bundle_here
from envgen.cli import options, views
from envgen.cli.output import Console, command, say, show_json
from envgen.target.options import Target, parse_index

MAKE_HELP = """Choose versions that fit a GPU, and write them down.

They go in a folder, the bundle. Options are saved in its envgen.yml. With none, that file decides.

\b
Examples:
  envgen make --gpu "Quadro T1000" --os windows --for r-keras
  envgen make --gpu "GTX 1080 Ti" --os "Ubuntu 22.04" --add pandas
  envgen make --from-smi server.txt --from requirements.txt
"""
PLAN_HELP = """Show what `envgen make` would choose, and why. Offline.

It reads the bundle's envgen.yml, unless --gpu or --from-smi names another machine.

\b
Examples:
  envgen plan --gpu "RTX 3060" --os wsl
  envgen plan --gpu "Tesla K80" --os linux --driver 470.82
"""


def plan_or_make(
    context: typer.Context,
    gpu: options.Gpu = None,
    os: options.Os = None,
    front_ends: options.For = None,
    python: options.Python = None,
    keras: options.Keras = None,
    tensorflow: options.TensorFlow = None,
    tensorflow_api: options.TensorFlowApi = None,
    add: options.Add = None,
    indexes: options.Indexes = None,
    name: options.Name = None,
    driver: options.Driver = None,
    cuda: options.Cuda = None,
    cuda_from: options.CudaFrom = None,
    glibc: options.Glibc = None,
    with_r: options.WithR = None,
    with_spyder: options.WithSpyder = None,
    with_jupyterlab: options.WithJupyterLab = None,
    export: options.Export = None,
    as_of: options.AsOf = None,
    backend: options.Backend = None,
    arch: options.Arch = None,
    from_smi: options.FromSmi = None,
    from_files: options.FromFiles = None,
    strict: options.Strict = False,
    extras: options.Extras = None,
    groups: options.Groups = None,
    label: options.Label = None,
    out: options.Out = None,
    latest: Annotated[
        bool, typer.Option("--latest", help="Take the newest packages, not the tested set.")
    ] = False,
    offline: options.Offline = False,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """One function serves both, so that any `make` command can be previewed as `plan`."""
    target = Target(
        gpu=gpu or (),
        os=os,
        glibc=glibc,
        python=python,
        keras=keras,
        front_ends=front_ends or (),
        tensorflow=tensorflow,
        tensorflow_api=tensorflow_api,
        driver=driver,
        cuda=cuda,
        cuda_from=cuda_from,
        add=add or (),
        name=name,
        with_r=with_r,
        with_spyder=with_spyder,
        with_jupyterlab=with_jupyterlab,
        export=export or (),
        as_of=as_of,
        backend=backend,
        arch=arch,
        indexes=[parse_index(text) for text in indexes or ()],
    )
    bundle, files = out or bundle_here(), from_files or ()
    if context.info_name == "make":
        made = api.make(
            target,
            bundle,
            label=label,
            from_smi=from_smi,
            from_files=files,
            latest=latest,
            offline=offline,
            strict=strict,
            extras=extras or (),
            groups=groups or (),
            reporter=Console(),
        )
        if as_json:
            views.show_warnings(made.summaries)
            show_json(made.to_json())
        else:
            views.show_made(made)
        return
    stands_alone = (gpu or from_smi) and not out and not label
    saved: Path | None = None if stands_alone else bundle
    plans = api.plan(
        target,
        saved,
        label=label,
        from_smi=from_smi,
        from_files=files,
        strict=strict,
        extras=extras or (),
        groups=groups or (),
        reporter=Console(),
    )
    summaries = [plan.summary for plan in plans]
    if as_json:
        views.show_warnings(summaries)
        show_json({"targets": [summary.to_json() for summary in summaries]})
    else:
        views.show_plan(summaries, bundle)
        say()
        typed = sys.argv[sys.argv.index("plan") + 1 :] if "plan" in sys.argv else []
        command("To get this, run:", " ".join(["envgen make", *map(quoted, typed)]))
