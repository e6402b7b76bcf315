"""A problem names its options as data, and each front end words them."""

import copy
import json
import pickle

import pytest

from casewright import stored_advice
from casewright.errors import Advice, CasewrightError, Problem
from casewright.studio.wording import sentence


@pytest.mark.parametrize(
    ("option", "flag", "keyword"),
    [
        ({"keep_failed": True}, "--keep-failed", "`keep_failed=True`"),
        ({"mask": False}, "--no-mask", "`mask=False`"),
        ({"into": ...}, "--into", "`into=...`"),
        ({"save": "FILE"}, "--save FILE", "`save=...`"),
        ({"tools": "live"}, "--tools live", "`tools='live'`"),
        ({"map": {"my q": "input"}}, "--map 'my q'=input", "`map={'my q': 'input'}`"),
        ({"ignore": ["{x}"]}, "--ignore-column '{x}'", "`ignore=['{x}']`"),
        ({"n": (1, 2)}, "--n 1 or --n 2", "`n=1` or `n=2`"),
    ],
)
def test_an_option_is_a_flag_in_a_log_and_a_keyword_in_python(option, flag, keyword):
    problem = Problem("no", Advice("try {} on {this}", **option), path=("cases", 0))
    from_another_process = Problem.from_wire(json.loads(json.dumps(problem.to_wire())))
    copies = from_another_process, copy.deepcopy(problem), pickle.loads(pickle.dumps(problem))
    for each in (problem, *copies):
        assert each == problem and each.options == option
        assert str(each) == f"cases[0]: no; try {flag} on {{this}}"
        assert str(CasewrightError(each)) == f"cases[0]: no; try {keyword} on {{this}}"


def test_the_studio_names_a_forms_label_or_leaves_the_advice_out():
    assert sentence(Problem("it failed", stored_advice.KEEP_FAILED)) == (
        "It failed; “Keep conversations that ended in an error” makes it a draft."
    )
    assert sentence(Problem("it is taken", Advice("give {}", force=True))) == "It is taken."
    assert sentence(Problem("it is unfinished", Advice("see `casewright runs`"))) == (
        "It is unfinished."
    )


@pytest.mark.parametrize("advice", stored_advice.ALL)
def test_the_studio_shows_no_flag_or_command_from_a_stored_text(advice):
    shown = sentence(f"skipped 2: no good; {advice} (a, b)")
    assert shown.startswith("Skipped 2: no good") and shown.endswith(" (a, b).")
    assert "--" not in shown and "`casewright " not in shown


def test_the_studio_keeps_a_users_text_that_looks_like_a_flag():
    assert sentence("the agent raised: bad; try --force") == "The agent raised: bad; try --force."
