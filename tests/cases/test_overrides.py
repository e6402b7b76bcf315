"""A case's own list does not lift what its suite forbids, unless it says so."""

import pytest
import yaml

import casewright
from casewright import CasewrightError, Suite, check_suite, run_suite
from casewright.cases.overrides import dropped_prohibitions
from casewright.curate import Destination
from casewright.ingest.add_cases import add_cases
from casewright.suites.versions import SuiteStore


@casewright.tool
def wipe() -> str:
    return "wiped"


def agent(message):
    return wipe()


def data_with(shared, own, **case):
    case = {"id": "a", "input": "Hi", "expect": own} | case
    return {"name": "shop", "isolation": "inline", "expect": shared, "cases": [case]}


@pytest.mark.parametrize("name", ["forbidden_tools", "not_contains", "not_matches"])
@pytest.mark.parametrize(
    ("own", "case", "is_refused"),
    [
        ("pay", {}, True),
        ({"value": "pay"}, {}, True),
        ([{"value": "pay"}, {"value": "wipe"}], {}, False),
        ("wipe", {}, False),
        ("pay", {"disabled": True}, False),
    ],
)
def test_which_lists_lift_a_ban(name, own, case, is_refused):
    suite = Suite.from_data(data_with({name: "wipe"}, {name: own}, **case))
    assert bool(list(dropped_prohibitions(suite))) == is_refused


def test_such_a_draft_is_not_checked_run_or_approved(write):
    data = data_with({"not_contains": ["wiped"]}, {"not_contains": ["sorry"]})
    path = write("shop.yaml", yaml.safe_dump(data))
    for refused in (
        lambda: check_suite(path),
        lambda: run_suite(path, agent=agent),
        lambda: SuiteStore("store").approve(path, approver="dana"),
    ):
        with pytest.raises(CasewrightError, match=r"shop.yaml:\d+.*without: \[not_contains\]"):
            refused()
    data["cases"][0]["without"] = ["not_contains"]
    assert run_suite(write("shop.yaml", yaml.safe_dump(data)), agent=agent)


def test_a_new_case_keeps_the_bans_of_its_suite(write):
    data = data_with({"not_contains": ["wiped"]}, {"not_contains": ["sorry"]})
    new = Suite.from_data(data).cases
    path = write("shop.yaml", yaml.safe_dump(data | {"cases": []}))
    add_cases(new, Destination(into=path))
    assert add_cases(new, Destination(into=path)).already_there == ["a"]
    assert [trial.status for trial in run_suite(path, agent=agent).trials] == ["failed"]
