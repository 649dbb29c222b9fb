"""Reduce what people write about a GPU to the words that may name one."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache

from envgen.hardware.catalog import cloud_families

_MARKS = re.compile(r"[\u2122\u00ae\u00a9\u200b-\u200f\ufeff]|\((?:r|tm|c)\)", re.IGNORECASE)
_PLAIN = str.maketrans("\u00d7\u2010\u2011\u2012\u2013\u2014\u2212\u3001", "x------,")
# lspci -v lists a card's other functions and its board maker's ids, which look like cards.
_OTHER_FUNCTIONS = re.compile(
    r"^.*(?:audio device|usb controller|serial bus controller|subsystem:).*$", re.MULTILINE
)
_AWS_SIZE = r"[. -](?:\d*x?large|metal)\b"
_CLOUD_CLUES = {"aws": r"\b[gp]r?\d(?!\d)", "gcp": r"\b[ag]\dx?-", "azure": r"n[cdvg][\dvas]"}

_NVIDIA_WORD = (
    r"nvidia|geforce|quadro|tesla|titan|jetson|[gr]tx|\b(?:gt|mx) ?\d{3}|\b\d{3,4} ?ti\b"
    r"|\b(?:[ahpv]100|k80|t4)\b"
)
_UNTIL_NEXT_ITEM = rf"(?:(?!{_NVIDIA_WORD}|\bwith\b|\band\b|\bgpu ?:)[^,;+&\n])*"
_OTHER_MAKER = re.compile(
    r"\b(?:amd|ati|radeon|firepro|instinct|vega|ryzen|threadripper|epyc|intel|iris|arc|u?hd|xeon"
    r"|adreno|mali|qualcomm|snapdragon|(?:rx|mi)(?= ?\d)|gfx(?=\d)|[eir][3579](?=[ -]?\d{3}))"
    rf"(?![a-z]){_UNTIL_NEXT_ITEM}"
)
_MEMORY = re.compile(
    r"(?:(?<![a-z\d.])|(?<=ti))(\d{1,3}(?:[.,]\d+)?) ?-?(?:gi?b|go|gigs?|g|gigabytes?|gbytes?)"
    r"(?![a-z\d])"
)
_NOISE = re.compile(
    "|".join(
        (
            r"\b(?:gpu|mig)-[0-9a-f-]{8,}|https?://\S+",
            r"\b\d{4}-\d\d-\d\d|\b[0-9a-f]+:[0-9a-f]{2}[:.][0-9a-f:.]+|\w\.(?:cc|py|h):\d+",
            # Computers whose model numbers are also cards'.
            r"\b(?:optiplex|precision|latitude|inspiron|vostro|xps|think(?:pad|station|centre)"
            r"|ideapad|legion|poweredge|proliant|zbook|alienware)"
            rf"(?: (?:tower|\d\d\b))?[ -]?(?!{_NVIDIA_WORD})[a-z]{{0,2}}\d+[a-z]*",
            r"\b(?:drivers?|version|cuda|cudnn|build|ubuntu|windows|rev|python)[ :=v-]*\d[\d.]*\b"
            r"(?! ?[gm]i?b)",
            r"(?<![a-z\d])\d[\d.]* ?(?:mi?b|mo|mbytes?|ki?b|tb|[mg]hz|w|bits?|bytes)\b",
            r"(?<![a-z\d])\d+[ -]?(?:cuda )?cores?\b",
            r"\b\d{3,4} ?x ?\d{3,4}\b|\b(?:720|1080)p\b",
            # Board codes, then vGPU profiles.
            r"(?<=\d)-pg\d+-\d+",
            r"(?<=[a-z\d])(?:-\d)?-\d{1,3}[abcq]\b",
            r"\brev\.? [a-f]\d\b|\bm\.2\b|(?<![a-z\d.])\d+(?:\.\d+)+",
            r"(?:g|lp)?ddr ?\d+x?|hbm ?\d?e?|(?<=sxm)\d",
        )
    )
)
_MIG_SLICE = re.compile(r"\b(?:\dc\.)?\dg\.\d+gb\b")
_COUNT = re.compile(
    r"(?<![a-z\d])\d{1,2} ?[x*]|(?<!titan )(?<!tegra )(?<![a-z])[x*] ?\d{1,2}(?![\da-z])"
)


def plain(text: str) -> str:
    """Lower-case ASCII, with plain spaces and dashes and no trademark signs."""
    text = unicodedata.normalize("NFKC", _MARKS.sub(" ", text)).translate(_PLAIN).lower()
    text = re.sub(r"[^!-~\n]+", " ", text)
    return _OTHER_FUNCTIONS.sub("", text).strip(" \n\"'`")


@lru_cache(maxsize=4096)
def squash(name: str) -> str:
    """A name without case, spacing or maker, for comparing whole names."""
    return re.sub(r"[\W_]+", "", name.lower()).removeprefix("nvidia")


def name_cloud_cards(text: str) -> str:
    """Put the name of its card in place of each cloud instance type."""
    for provider, clue in _CLOUD_CLUES.items():
        if re.search(clue, text):
            for family in (row for row in cloud_families() if row.provider == provider):
                instance = _instance(provider, family.pattern, text)
                text = re.sub(instance, f" , {family.gpu.lower()} , ", text)
    return text


def _instance(provider: str, pattern: str, text: str) -> str:
    if provider == "gcp":
        return rf"\b{pattern}(?:-\w+)*"
    if provider == "azure":
        return rf"(?<![a-z\d]){pattern.replace('_', '[_ -]?')}(?![a-z\d]|[_ -]v\d)"
    # Without its size, G5 may as well be a laptop.
    size_optional = " " not in text or re.search(r"aws|ec2|amazon|sagemaker|instance", text)
    return rf"\b{pattern}(?:{_AWS_SIZE}" + (r"|(?![\w.-]))" if size_optional else ")")


def without_other_makers(text: str) -> str:
    return _OTHER_MAKER.sub(" , ", text)


def memory_gb(text: str) -> float:
    """The first amount of memory that the text gives in GB, or 0."""
    found = _MEMORY.search(text)
    return float(found[1].replace(",", ".")) if found else 0


def without_noise(text: str) -> str:
    """Drop counts, versions, clocks and the like. Memory stays, as one word such as 16gb."""
    text = _COUNT.sub(" ", text.replace("_", " "))
    text = _MIG_SLICE.sub(" ", text)
    text = _MEMORY.sub(lambda found: f" {found[1]}gb " if found[1].isdigit() else " ", text)
    return _NOISE.sub(" ", text)
