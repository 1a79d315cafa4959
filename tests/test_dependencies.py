"""Each dependency has bounds, and the pins that `make` installs lie within them."""

import tomllib
from itertools import chain
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
LISTS = [
    PROJECT["build-system"]["requires"],
    PROJECT["project"]["dependencies"],
    *PROJECT["project"]["optional-dependencies"].values(),
    *PROJECT["dependency-groups"].values(),
]
DIRECT = [Requirement(each) for each in chain(*LISTS) if isinstance(each, str)]


def pins():
    """An option, such as an index's address, is no requirement and raises."""
    return [Requirement(line) for line in (ROOT / "constraints.txt").read_text().splitlines()]


def test_each_dependency_has_a_floor_and_a_ceiling():
    operators = {each.name: {bound.operator for bound in each.specifier} for each in DIRECT}
    assert {name: found for name, found in operators.items() if found != {">=", "<"}} == {"tzdata": {">="}}


def test_the_constraints_hold_only_exact_versions():
    assert {(each.url, *(bound.operator for bound in each.specifier)) for each in pins()} == {(None, "==")}


def test_each_dependency_is_pinned_within_its_bounds():
    pinned = [(pin.name, bound.version) for pin in pins() for bound in pin.specifier]
    for each in DIRECT:
        versions = [version for name, version in pinned if name == canonicalize_name(each.name)]
        assert versions, f"{each} has no pin: run `make constraints ARGS=`"
        assert all(version in each.specifier for version in versions), f"{each}: run `make constraints ARGS=`"


def test_the_build_group_repeats_the_build_system():
    assert PROJECT["dependency-groups"]["build"] == PROJECT["build-system"]["requires"]
