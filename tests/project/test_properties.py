"""Seeded properties of the readers and the merge."""

import contextlib
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st
from packaging.specifiers import SpecifierSet
from poetry.core.constraints.version import Version, parse_constraint

from envgen import InputError
from envgen.catalog.platforms import platform_of
from envgen.project.adopt import adopt
from envgen.project.facts import Origin
from envgen.project.file import ProjectFile, Reading
from envgen.project.ranges import from_conda, from_poetry
from envgen.project.readers import facts_in
from envgen.project.readers.conda import conda_facts
from tests.support.project_files import SAMPLES

LINUX = platform_of("linux")
small = st.integers(0, 3)
versions = st.builds("{}.{}.{}".format, small, small, small)


def adoption_of(name, text):
    return adopt(list(facts_in(ProjectFile(Path(name), text, Reading(LINUX)))), LINUX)


@given(st.lists(st.integers(0, 12), min_size=1, max_size=4), st.integers(0, 13))
def test_condas_alternatives_allow_just_those_series(minors, tried):
    specifier = from_conda("|".join(f"2.{minor}" for minor in minors))
    assert specifier.contains(f"2.{tried}.1") == (tried in minors)


@given(st.sampled_from(["^", "~", "", ">=", "<", "!="]), versions, versions)
def test_a_poetry_range_allows_what_poetry_allows(operator, bound, tried):
    allowed = parse_constraint(operator + bound).allows(Version.parse(tried))
    assert from_poetry(operator + bound).contains(tried) == allowed


@given(
    st.sampled_from(["", "conda-forge::", "defaults/linux-64::"]),
    st.sampled_from(["x={}=py_0", "x {} py_0", "x = {}", "X {}", "x[version='{}', build=py*]"]),
    versions,
)
def test_every_spelling_of_a_matchspec_gives_one_package(channel, spelling, version):
    (fact,) = conda_facts(channel + spelling.format(version), Origin(Path("e.yml")))
    assert str(fact.dependency) == f"conda:x={version}"


@given(
    st.lists(st.tuples(st.sampled_from([">=", "<", "==", "!="]), versions), min_size=1), versions
)
def test_merged_lines_allow_what_all_of_them_allow_or_report_one(limits, tried):
    texts = ["".join(limit) for limit in limits]
    adoption = adoption_of("r.txt", "".join(f"six{text}\n" for text in texts))
    (six,) = adoption.dependencies
    allowed = all(SpecifierSet(text).contains(tried) for text in texts)
    assert adoption.relaxed or SpecifierSet(six.specifier).contains(tried) == allowed
    assert not (allowed and adoption.relaxed)


LINES = ["tensorflow>=2.10", "tensorflow<2.16", "keras<3", "six", "six>=1", "a[b]", "a[c]==1", "#"]


@given(st.permutations(LINES))
def test_the_order_of_lines_changes_nothing(lines):
    target = adoption_of("r.txt", "\n".join(lines)).target
    assert (target.tensorflow, target.keras) == ("<2.16,>=2.10", "2")
    assert sorted(target.add) == ["a[b,c]==1", "six>=1"]


@given(st.data())
def test_a_damaged_file_is_read_or_refused_and_never_crashes(data):
    for name, text in SAMPLES.items():
        start = data.draw(st.integers(0, len(text)))
        end = start + data.draw(st.integers(0, 12))
        damage = data.draw(st.text("[]{}=\"':,.-*@#/\\ \n1aé", max_size=3))
        with contextlib.suppress(InputError):
            assert adoption_of(name, text[:start] + damage + text[end:]).target is not None
