"""Read a Dockerfile: what its base image has, and what it installs."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from pathlib import Path

from dockerfile_parse import DockerfileParser

from envgen.base.textfile import read_text
from envgen.errors import InputError
from envgen.project.inference.facts import Mention, Source
from envgen.project.inference.shell import shell_mentions

# What a base image's name and tag say. `latest` and `nightly` name no version.
_IMAGES = (
    (r"(?:.*/)?tensorflow/tensorflow:(\d\.\d+)", "tensorflow"),
    (r".*/tf2?-[cg]pu\.(\d-\d+)", "tensorflow"),
    (r".*/tensorflow-(?:training|inference):(\d\.\d+)", "tensorflow"),
    (r".*nvidia/tensorflow:\d\d\.\d\d-tf([12])-", "tensorflow"),
    # NVIDIA's tags had no tf1 or tf2 until there were both.
    (r".*nvidia/tensorflow:(?=1[789]\.\d\d-py)(1)", "tensorflow"),
    (r"(?:.*/)?nvidia/cuda(?:gl)?:(\d+\.\d+)", "cuda"),
    (r"(?:.*/)?python:(3\.\d+)", "python"),
)
_HEREDOC = re.compile(r"""(?ms)^(RUN)\s+<<-?["']?(\w+)["']?[^\n]*\n(.*?)^\s*\2$""")
_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}|\$(\w+)")


def read_dockerfile(path: Path, name: str) -> Source:
    text = _HEREDOC.sub(_as_continued_lines, read_text(path))
    try:
        parser = DockerfileParser(fileobj=io.BytesIO(text.encode()))
        steps = list(zip(parser.structure, parser.context_structure, strict=True))
    except (ValueError, IndexError) as error:
        raise InputError(
            f"{path} is not a Dockerfile that can be read", hint="check its ARG and ENV lines"
        ) from error
    if not any(step["instruction"] == "FROM" for step, _ in steps):
        raise InputError(f"{path} has no FROM line", hint="check that it was saved whole")
    variables: dict[str, str] = {}
    mentions: list[Mention] = []
    for step, context in steps:
        # A bare ARG after FROM brings back the value that it had before.
        variables |= {k: v for k, v in {**context.args, **context.envs}.items() if v}
        value = _expanded(step["value"], variables)
        where = f"{name}:{step['startline'] + 1}"
        if step["instruction"] == "FROM":
            mentions += _in_image(value, where)
        elif step["instruction"] in ("RUN", "ENV"):
            # RUN ["pip", "install", "x"] is the same command.
            line = re.sub(r'^\[|\]$|(?<="),', " ", value) if value.startswith("[") else value
            mentions += shell_mentions(line, where, "installs")
    return Source(name, mentions=tuple(mentions))


def _expanded(text: str, variables: dict[str, str]) -> str:
    return _VARIABLE.sub(lambda m: variables.get(m[1] or m[3], m[2] or m[0]), text)


def _as_continued_lines(heredoc: re.Match[str]) -> str:
    """The parser predates `RUN <<EOF`, and would take its lines for instructions."""
    lines = ["" if line.lstrip().startswith("#") else line for line in heredoc[3].splitlines()]
    body = "".join(f"{line}\n" if line.endswith("\\") else f"{line} ; \\\n" for line in lines)
    return f"RUN \\\n{body}true"


def _in_image(value: str, where: str) -> Iterator[Mention]:
    image = next((word for word in value.lower().split() if not word.startswith("--")), "")
    for pattern, subject in _IMAGES:
        if found := re.match(pattern, image):
            yield Mention(subject, f"=={found[1].replace('-', '.')}.*", where, "installs")
