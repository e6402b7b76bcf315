"""A check is described once, in its decorator, and every other module takes it from there."""

import subprocess
import sys
from pathlib import Path

import pytest

import casewright.checks
from casewright import Case, CasewrightError, MissingEvidence, Suite, check, evaluate, load_suite
from casewright.cases.expectations import ExpectationReader
from casewright.cases.overrides import with_suite_prohibitions
from casewright.cases.weakening import find_weakenings
from casewright.checks.registry import built_in_checks
from casewright.core.check_definition import describe_check
from casewright.privacy import PIIMasker
from casewright.studio.forms.checks import CheckForms
from casewright.studio.wording import label_of
from casewright.suites.schema import suite_schema

EMAIL = "ana.silva@gmail.com"
DEFINITION = '''
from casewright import check


@check(kind="output", label="Never signs as", prohibits=True, unmasked=["desk"])
def never_signs(trace, *, value: str, desk: str = ""):
    """No reply ends in `value`."""
    return not trace.output.endswith(value)
'''


@pytest.fixture
def suite_file(tmp_path):
    (tmp_path / "signing_rules.py").write_text(DEFINITION)
    path = tmp_path / "s.yaml"
    path.write_text(
        "name: s\nimports: [signing_rules]\ncases:\n"
        f"  - {{id: a, input: I am {EMAIL}, expect: {{never_signs: {EMAIL}}}}}\n"
    )
    yield path
    sys.modules.pop("signing_rules", None)


def masked(expect):
    case = Case(id="a", input=f"I am {EMAIL}", expect=expect)
    return PIIMasker("redact").mask_case(case)[0].expect


def test_a_check_is_in_the_schema_after_the_built_in_ones(suite_file):
    entries = suite_schema(suite_file)["$defs"]["Expect"]["properties"]
    assert entries["never_signs"]["description"] == "No reply ends in `value`."
    built_in = sorted(check.name for check in built_in_checks())
    assert list(entries)[: len(built_in)] == built_in


def test_the_studio_offers_a_check_by_its_kind(suite_file):
    forms = CheckForms(load_suite(suite_file))
    assert "never_signs" in forms.offered()["What it says"]
    assert label_of("never_signs") == "Never signs as"
    assert list(forms.form("never_signs").record.fields) == ["value", "desk", "critical"]
    assert "never_signs" not in str(CheckForms(Suite(name="other", cases=[])).offered())


def test_masking_leaves_only_the_options_that_the_check_exempts(suite_file):
    load_suite(suite_file)
    use = {"value": EMAIL, "desk": EMAIL}
    assert masked({"never_signs": [use]}) == {"never_signs": [use | {"value": "[EMAIL]"}]}


def test_masking_that_disarms_a_prohibition_is_a_weakening(suite_file):
    suite = load_suite(suite_file)
    after = suite.replace(cases=[PIIMasker("redact").mask_case(suite.cases[0])[0]])
    [problem] = find_weakenings(suite, after)
    assert problem.message == "case 'a': once masked, `never_signs` would not catch the leak"


def test_a_case_adds_to_the_suites_prohibition(suite_file):
    suite = load_suite(suite_file).replace(expect={"never_signs": "Bot"})
    case = with_suite_prohibitions(suite, suite.cases[0])
    assert case.expect == {"never_signs": [{"value": EMAIL}, {"value": "Bot"}]}


def test_one_file_in_the_package_adds_a_built_in_check(tmp_path):
    (tmp_path / "signing.py").write_text(DEFINITION)
    script = f"""
import importlib.util, sys
spec = importlib.util.spec_from_file_location(
    "casewright.checks", {casewright.checks.__file__!r},
    submodule_search_locations={[str(Path(casewright.checks.__file__).parent), str(tmp_path)]!r},
)
sys.modules[spec.name] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules[spec.name])

from casewright import Suite
from casewright.studio.forms.checks import CheckForms
from casewright.suites.schema import suite_schema

assert "never_signs" in suite_schema()["$defs"]["Expect"]["properties"]
assert "never_signs" in CheckForms(Suite(name="s", cases=[])).offered()["What it says"]
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@check
def undescribed(trace, *, mode: str = "", path: str = ""):
    raise MissingEvidence("the ledger was not recorded")


@check(kind="budget", critical=True)
def max_letters(trace, *, limit: int):
    return len(trace.output) <= limit


def trial_of(expect):
    suite = Suite(name="s", cases=[Case(id="a", input="q", expect=expect)])
    return evaluate(suite, [{"case_id": "a", "output": "ok"}], run_history=False).trials[0]


@pytest.mark.parametrize("name", ["undescribed", "not_imported"])
def test_every_option_is_masked_by_default(name):
    assert masked({name: {"mode": EMAIL, "path": EMAIL}}) == {
        name: {"mode": "[EMAIL]", "path": "[EMAIL]"}
    }


def test_two_checks_of_one_name_are_masked_unless_they_agree():
    def shared_name(trace, *, value: str): ...

    check(shared_name)
    check(unmasked=True)(shared_name)
    assert masked({"shared_name": EMAIL}) == {"shared_name": "[EMAIL]"}


def test_missing_evidence_makes_the_trial_an_error():
    trial = trial_of({"undescribed": True, "equals": "ok"})
    assert (trial.status, trial.checks[0].reason) == ("error", "the ledger was not recorded")


def test_a_check_can_be_always_critical():
    assert trial_of({"max_letters": 1}).checks[0].critical


@pytest.mark.parametrize(
    ("limit", "message"), [("few", "could not convert"), ("0", "raised ZeroDivisionError")]
)
def test_a_checks_own_validation_is_a_problem_in_the_suite(limit, message):
    @check(validate=lambda limit: 1 / float(limit))
    def validated(trace, *, limit: str): ...

    with pytest.raises(CasewrightError, match=message):
        trial_of({"validated": limit})


def test_the_lower_of_two_budgets_is_the_stricter():
    reader = ExpectationReader(Suite(name="s", cases=[]))
    low, high = (reader.read(Case(id="a", input="q", expect={"max_letters": n})) for n in (5, 9))
    assert low.covers(high)
    assert not high.covers(low)


@pytest.mark.parametrize(
    ("description", "message"),
    [
        ({"lable": "x"}, "takes no 'lable'; did you mean 'label'"),
        ({"kind": "tools"}, "did you mean 'tool'"),
        ({"kind": "judged"}, "cannot be of the kind 'judged'"),
        ({"unmasked": ["limt"]}, "no option 'limt' to leave unmasked; did you mean 'limit'"),
    ],
)
def test_a_wrong_description_is_refused(description, message):
    def misdescribed(trace, *, limit: int): ...

    with pytest.raises(CasewrightError, match=message):
        check(**description)(misdescribed)


@pytest.mark.parametrize(
    ("name", "entry", "uses"),
    [
        ("contains", ["a", "b"], [{"value": ["a", "b"]}]),
        ("contains", [{"value": "a"}, {"value": "b", "critical": True}], None),
        ("grounded", True, [{}]),
        ("no_pii", ["email"], [{"kinds": ["email"]}]),
        ("effects", [{"tool": "refund"}], [{"value": [{"tool": "refund"}]}]),
        ("tool_args", {"value": {"value": {"id": 1}}}, [{"value": {"value": {"id": 1}}}]),
    ],
)
def test_an_entry_expands_and_shortens_again(name, entry, uses):
    check = describe_check(name)
    assert check.expand(entry) == (uses or entry)
    assert check.shorten(uses or entry) == entry
