"""What must hold for the matrices that ship, whichever releases they have."""

import pytest

import envgen as api
from envgen.base.versions import numbers
from envgen.catalog.load import load_catalog
from envgen.catalog.table import stack_rows
from envgen.hardware.catalog import cloud_families
from envgen.hardware.names import find_in_text
from scripts import write_table

pytestmark = pytest.mark.live
# Stacks that are known to fail verification. Any other failure fails a test.
KNOWN_FAILURES = set()


def minors(os):
    return {numbers(stack.minor) for stack in load_catalog().stacks if stack.platform == os}


def test_no_minor_is_missing():
    newest = max(minors("linux"))
    every = {(1, n) for n in range(3, 16)} | {(2, n) for n in range(newest[1] + 1)}
    assert minors("linux") == every
    assert minors("windows") == {minor for minor in every if minor <= (2, 10)}


def test_no_stack_fails_unnoticed():
    assert {run.stack for run in load_catalog().runs if run.failure} == KNOWN_FAILURES


def test_linux_from_1_14_to_2_22_has_registered_a_gpu():
    rows = [row for row in stack_rows() if row["os"] == "linux" and row["cuda"]]
    claimed = [r for r in rows if (1, 14) <= numbers(r["tensorflow"]["version"])[:2] <= (2, 22)]
    assert len(claimed) >= 25
    assert {row["evidence"] for row in claimed} <= {"gpu-registered", "run-on-gpu"}


@pytest.mark.parametrize("card", ["K80", "GTX 970", "GTX 1080", "T4", "A100", "H100", "RTX 5090"])
def test_the_default_for_a_usual_card_has_been_run(card):
    (plan,) = api.plan(api.Target(gpu=card, os="linux"))
    assert plan.evidence in ("gpu-registered", "run-on-gpu")


def test_each_cloud_family_names_one_card():
    cards = {family.gpu for family in cloud_families()} - {"AMD Radeon"}
    assert [card for card in cards if not find_in_text(card)] == []


def test_the_docs_table_is_the_records():
    assert write_table.PAGE.read_text(encoding="utf-8") == write_table.page(), "run `make docs`"


@pytest.mark.parametrize("gpu", ["GTX 1080 Ti", "none"])
@pytest.mark.parametrize("os", ["linux", "windows"])
@pytest.mark.parametrize(
    ("patch", "python"), [("2.3.1", "3.8"), ("2.6.2", "3.9"), ("1.15.4", "3.7")]
)
def test_a_patch_that_is_listed_for_an_old_python_does_not_default_to_it(patch, python, os, gpu):
    (plan,) = api.plan(api.Target(gpu=gpu, os=os, tensorflow=patch))
    assert plan.choice.python == python
