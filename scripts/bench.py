"""Time envgen beside conda-lock, pixi and micromamba, and print Markdown.

Each tool runs once to warm its caches. The rounds then take the tools in turn, so that a change
in load falls on all alike. Linux only. Usage: python -m scripts.bench --help
"""

from __future__ import annotations

import argparse
import os
import shutil
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from envgen.base import process
from envgen.base.network import read_network
from envgen.catalog.platforms import platform_of
from envgen.environment.location import set_listed
from envgen.solve.conda import CondaRequest, install_conda, solve_conda
from scripts.bench_inference import bench_inference
from scripts.timing import HEADINGS, Job, Timing, medians, show

BIN = Path(sys.executable).parent
ENVGEN = BIN / "envgen"
CARD = ["--gpu", "Quadro T1000", "--os", "linux"]
_CARDS = ["T4", "A100", "H100", "L4", "V100", "P100", "RTX 3090", "RTX 4090", "RTX 5090", "T1000"]
_SYSTEMS = ["linux", "wsl", "Ubuntu 22.04"] * 4
# A team, which needs two sets of packages, and a worst case in which no two sets are alike.
TEAM = [f"gpu: {card}, os: {os}" for card, os in zip(_CARDS, _SYSTEMS, strict=False)]
UNLIKE = [
    f"gpu: T4, os: linux, python: {python}, tensorflow: {tensorflow}"
    for python in ("3.11", "3.12")
    for tensorflow in ("2.18", "2.19", "2.20", "2.21", "2.22")
]
OLD_LIST = [
    *("numpy", "scipy", "pandas", "matplotlib", "seaborn", "scikit-learn", "scikit-image", "h5py"),
    *("pillow", "tqdm", "jupyter", "gym", "nltk", "requests", "joblib", "imageio", "pydot"),
]


@dataclass(frozen=True)
class Environment:
    """One environment, as each tool is asked for it."""

    title: str
    options: Sequence[str]
    conda: Mapping[str, str]
    pip: Mapping[str, str]


ENVIRONMENTS = (
    Environment(
        "reference",
        ["--python", "3.10", "--tensorflow", "2.10.1", "--cuda-from", "conda"],
        {"python": "3.10.*", "pip": "*", "cudatoolkit": "11.2.*", "cudnn": "8.1.*"},
        {"tensorflow": "==2.10.1", "numpy": "<2"},
    ),
    Environment(
        "newest", [], {"python": "3.13.*", "pip": "*"}, {"tensorflow[and-cuda]": "==2.22.0"}
    ),
)


def _from_conda_forge(prefix: Path, *specs: str) -> Path:
    """Install them, and return the folder of their programs."""
    linux, network = platform_of("linux"), read_network()
    layer = solve_conda(CondaRequest(linux, specs, glibc="2.28"), network)
    install_conda(layer.packages, linux, prefix, network)
    return prefix / "bin"


def _micromamba(tools: Path) -> str | Path:
    """This machine's own is preferred: it has this machine's certificates."""
    return shutil.which("micromamba") or tools / "micromamba"


def lockers(environment: Environment, folder: Path, tools: Path) -> dict[str, Job]:
    """Both peers get an empty name map, which they would otherwise download."""
    (folder / ".pixi").mkdir(parents=True)
    (folder / ".pixi/config.toml").write_text('tls-root-certs = "system"\n')
    (folder / "map.json").write_text("{}")
    conda = "".join(f"  - {name} {version}\n" for name, version in environment.conda.items())
    pip = "".join(f"    - {name}{version}\n" for name, version in environment.pip.items())
    head = "channels: [conda-forge]\nplatforms: [linux-64]\ndependencies:\n"
    (folder / "environment.yml").write_text(f"{head}{conda}  - pip:\n{pip}")
    lines = ["[workspace]", 'channels = ["conda-forge"]', 'platforms = ["linux-64"]']
    lines += ['conda-pypi-map = { conda-forge = "map.json" }', "[dependencies]"]
    lines += [f'{name} = "{version}"' for name, version in environment.conda.items()]
    lines += ["[pypi-dependencies]"]
    for requirement, version in environment.pip.items():
        name, *extras = requirement.rstrip("]").split("[")
        lines += [f'{name} = {{ version = "{version}", extras = {extras} }}']
    (folder / "pixi.toml").write_text("\n".join(lines))
    conda_lock: process.Command = [
        *(BIN / "conda-lock", "lock", "--conda", _micromamba(tools), "-f", "environment.yml"),
        *("--pypi_to_conda_lookup_file", (folder / "map.json").as_uri()),
    ]
    return {
        "envgen": Job([ENVGEN, "make", *CARD, *environment.options], folder, ["gpu-env"]),
        "conda-lock": Job(conda_lock, folder, ["conda-lock.yml"]),
        "pixi": Job([tools / "pixi", "lock"], folder, ["pixi.lock"]),
    }


class Bench:
    """With an earlier envgen, each of our jobs has a twin that takes its turn beside it."""

    def __init__(self, rounds: int, earlier: Path | None) -> None:
        self.rounds, self.earlier = rounds, earlier
        self.twins: list[tuple[str, Timing | None, Timing | None]] = []

    def time(self, jobs: Mapping[str, Job], rounds: int) -> dict[str, Timing | None]:
        twins = {f"earlier {name}": twin for name, job in jobs.items() if (twin := self._twin(job))}
        timed = medians({**jobs, **twins}, rounds)
        self.twins += [
            (n, timed[n], timed[f"earlier {n}"]) for n in jobs if f"earlier {n}" in twins
        ]
        return timed

    def _twin(self, job: Job) -> Job | None:
        if not self.earlier or job.command[0] != ENVGEN:
            return None
        folder = job.folder.with_name(f"{job.folder.name}-earlier")
        if not folder.exists():
            shutil.copytree(job.folder, folder, ignore=shutil.ignore_patterns("gpu-env"))
        return Job([self.earlier, *job.command[1:]], folder, job.outputs)

    def locking(self, environment: Environment, folder: Path, tools: Path) -> None:
        work = f"`make`, {environment.title}"
        jobs = lockers(environment, folder, tools)
        conda_lock = jobs.pop("conda-lock")
        timed = self.time({work: jobs["envgen"], "pixi": jobs["pixi"]}, self.rounds)
        show(work, timed[work], "pixi", timed["pixi"])
        timed = medians({work: jobs["envgen"], "peer": conda_lock}, max(self.rounds // 5, 1))
        show(work, timed[work], "conda-lock", timed["peer"])
        if timed["peer"]:
            self._unchanged(conda_lock)

    def _unchanged(self, conda_lock: Job) -> None:
        folder = conda_lock.folder
        ours = {
            "`make`, nothing changed": ["make"],
            "`check`": ["check"],
            "`plan`": ["plan", *CARD],
            "`gpu NAME`": ["gpu", "Quadro T1000"],
        }
        jobs = {work: Job([ENVGEN, *arguments], folder) for work, arguments in ours.items()}
        peer = Job([*conda_lock.command, "--check-input-hash"], folder)
        timed = self.time({**jobs, "peer": peer}, self.rounds)
        for work in ours:
            show(work, timed[work], "`conda-lock lock --check-input-hash`", timed["peer"])

    def teams(self, folder: Path) -> None:
        jobs = {}
        kinds = {"a team of ten": TEAM, "ten unlike": UNLIKE, "one target": TEAM[:1]}
        for name, targets in kinds.items():
            (folder / name).mkdir(parents=True)
            head = f"same-tensorflow: {targets is not UNLIKE}\ntargets:\n"
            rows = "".join(f"  t{n}: {{{keys}}}\n" for n, keys in enumerate(targets))
            (folder / name / "envgen.yml").write_text(head + rows)
            outputs = ["envgen-lock.json", *(f"t{n}" for n in range(len(targets)))]
            jobs[f"`make`, {name}"] = Job([ENVGEN, "make", "--out", "."], folder / name, outputs)
        *teams, one = jobs
        timed = self.time(jobs, max(self.rounds // 3, 1))
        for work in teams:
            show(work, timed[work], "one target", timed[one])

    def steered(self, folder: Path) -> None:
        folder.mkdir()
        options = {"plain": [], "steered": ["--add", "tensorflow-addons"]}
        jobs = {
            n: Job([ENVGEN, "make", *CARD, *own], folder, ["gpu-env"]) for n, own in options.items()
        }
        timed = medians(jobs, max(self.rounds // 3, 1))
        show("`make --add tensorflow-addons`", timed["steered"], "plain `make`", timed["plain"])

    def old_list(self, folder: Path) -> None:
        """uv gets the same pip packages, the day of that TensorFlow, and a Python to build on."""
        folder.mkdir()
        python = _from_conda_forge(folder / "python", "python 3.7.*") / "python"
        names = "".join(f"- {name}\n" for name in OLD_LIST)
        head = "dependencies:\n- python=3.7\n- tensorflow-gpu=2.1.0\n"
        (folder / "environment.yml").write_text(head + names)
        (folder / "list.in").write_text("\n".join(["tensorflow-gpu==2.1.0", *OLD_LIST]))
        uv: process.Command = [BIN / "uv", "pip", "compile", "--system-certs", "list.in"]
        jobs = {
            "ours": Job([ENVGEN, "make", *CARD, "--from", "environment.yml"], folder, ["gpu-env"]),
            "uv": Job([*uv, f"--python={python}", "--exclude-newer=2020-05-06"], folder),
        }
        timed = medians(jobs, max(self.rounds // 5, 1))
        show("`make --from`, a list of 2020", timed["ours"], "`uv pip compile`", timed["uv"])

    def hook(self, folder: Path) -> None:
        """Venvs that differ only in the hook."""
        bundles = {"with": folder, "without": None}
        bundles |= {"earlier": folder.with_name(f"{folder.name}-earlier")} if self.earlier else {}
        for name, project in bundles.items():
            process.run([sys.executable, "-m", "venv", folder / name])
            for wheel in project.glob("gpu-env/hook/*.whl") if project else ():
                pip: process.Command = [folder / name / "bin/python", "-m", "pip"]
                process.run([*pip, "install", "--no-index", wheel])
        jobs = {n: Job([folder / n / "bin/python", "-c", "pass"], folder) for n in bundles}
        timed, work = medians(jobs, 500), "Python's start, with the hook"
        show(work, timed["with"], "without", timed["without"])
        self.twins += [(work, timed["with"], timed["earlier"])] if self.earlier else []

    def installing(self, folder: Path, tools: Path) -> None:
        """One round for micromamba: it takes minutes."""
        work = "`install`, with its smoke test"
        ours = Job([ENVGEN, "install", "--allow-cpu", "--prefix", "ours"], folder, ["ours"])
        create: process.Command = [_micromamba(tools), "create", "-y", "-p", folder / "theirs"]
        theirs = Job([*create, "-f", "gpu-env/environment.yml"], folder, ["theirs"])
        timed = self.time({work: ours}, 3)
        show(work, timed[work], "`micromamba create`", medians({"": theirs}, 1)[""])
        shutil.rmtree(folder / "theirs", ignore_errors=True)
        self._living(folder)
        for project in (folder, folder.with_name(f"{folder.name}-earlier")):
            for name in ("ours", "theirs"):
                set_listed(project / name, listed=False)

    def _living(self, folder: Path) -> None:
        commands: dict[str, process.Command] = {
            "run": [ENVGEN, "run", "python", "-c", "pass"],
            "python": [folder / "ours/bin/python", "-c", "pass"],
            "version": [ENVGEN, "--version"],
            "sync": [ENVGEN, "sync"],
            "check": [ENVGEN, "check", "--prefix", "ours"],
        }
        timed = medians({n: Job(command, folder) for n, command in commands.items()}, self.rounds)
        run, python = timed["run"], timed["python"]
        added = Timing(run.seconds - python.seconds, run.megabytes) if run and python else None
        show("What `run` adds", added, "`envgen --version`", timed["version"])
        show("`sync`, nothing to do", timed["sync"], "`check --prefix`", timed["check"])
        adding = {verb: Job([ENVGEN, verb, "tabulate"], folder) for verb in ("add", "remove")}
        timed = medians(adding, max(self.rounds // 3, 1))
        show("`add`, one small package", timed["add"], "`remove`", timed["remove"])
        packing = medians({"": Job([ENVGEN, "pack", "--to", "all.pack"], folder, ["all.pack"])}, 1)
        size = f"{(folder / 'all.pack').stat().st_size / 1e9:.1f} GB"
        copy = Job(["cp", "--reflink=never", "all.pack", "copy"], folder, ["copy"])
        show(f"`pack`, {size}", packing[""], "copying it", medians({"": copy}, 1)[""])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--no-install", action="store_true", help="skip the 25 GB part")
    parser.add_argument("--earlier", type=Path, help="another envgen program to time beside this")
    options = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    bench = Bench(options.rounds, options.earlier)
    with tempfile.TemporaryDirectory(prefix="envgen-bench-") as name:
        work = Path(name)
        os.environ["XDG_DATA_HOME"] = str(work / "data")
        tools = _from_conda_forge(work / "tools", "pixi", "micromamba")
        print(HEADINGS)
        for environment in ENVIRONMENTS:
            bench.locking(environment, work / environment.title, tools)
        bench.teams(work / "team")
        bench.steered(work / "steered")
        bench.old_list(work / "old")
        bench_inference(work / "inference", max(options.rounds // 5, 1))
        bench.hook(work / "newest")
        if not options.no_install:
            bench.installing(work / "newest", tools)
    for title, ours, earlier in bench.twins:
        show(title, ours, "the earlier envgen", earlier)


if __name__ == "__main__":
    main()
