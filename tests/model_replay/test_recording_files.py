"""Recordings follow their cases, and a damaged one is refused."""

import json
from pathlib import Path

import pytest
from model_server import ModelServer
from replayed_shop import ask, recorded, run, suite_of

import casewright
from casewright import CasewrightError
from casewright.cases.edits import duplicate_case, remove_cases
from casewright.suites.move_cases import move_cases
from casewright.suites.transaction import edit_suite
from casewright.suites.trash import delete_cases, restore

SUITE, FILE = Path("shop.yaml"), Path("model_calls/shop/c0.json")


@pytest.fixture(scope="module")
def server():
    with ModelServer() as server:
        yield server


@pytest.fixture(autouse=True)
def agent(server, project):
    def agent(text):
        return ask(server.openai_url, text)["content"]

    casewright.save_suite(suite_of("shop:run", "One", "Two", expect={"contains": ["Hello"]}), SUITE)
    assert run(SUITE, "record", agent=agent)
    return agent


def files():
    return sorted(
        f"{file.parent.name}/{file.stem}" for file in Path("model_calls").glob("*/*.json")
    )


def test_recording_changes_no_hash_and_serves_a_version_and_an_export(agent):
    text, store = SUITE.read_text(), casewright.SuiteStore("store")
    store.approve(SUITE, approver="ci", allow_unreviewed=True)
    store.export("shop@1", "elsewhere/shop.json")
    version = store.load_suite("shop@1")
    again = run(version, "record", agent=agent)
    assert SUITE.read_text() == text and again.suite.hash == version.approval.hash
    for suite in (version, "elsewhere/shop.json"):
        assert run(suite, "replay", agent=agent).summary.model_calls.replayed == 2
    assert version.replace(model_calls="reuse").content_hash() == version.content_hash()


def test_a_failed_trial_never_replaces_a_recording(agent):
    before = recorded()
    report = run(SUITE, "record", agent=lambda text: agent(f"{text}!") and "Wrong")
    assert recorded() == before
    assert report.run.warnings == ["no model calls were recorded for c0, c1: no trial passed"]


def test_a_removed_case_loses_its_file_until_it_is_restored(agent):
    deletion = delete_cases(SUITE, ["c0"])
    assert files() == ["shop/c1"]
    restore(deletion.id)
    assert run(SUITE, "replay", agent=agent)
    edit_suite(SUITE, lambda suite: remove_cases(suite, ["c1"]), dry_run=True)
    assert files() == ["shop/c0", "shop/c1"]


def test_a_case_keeps_its_recording_under_another_name(agent):
    edit_suite(SUITE, lambda s: s.replace(cases=[s.cases[0].replace(id="new"), s.cases[1]]))
    assert files() == ["shop/c1", "shop/new"]
    edit_suite(SUITE, lambda suite: duplicate_case(suite, "c1", "twin").replace(name="store"))
    assert files() == ["store/c1", "store/new"]
    SUITE.write_text(SUITE.read_text().replace("id: new", "id: by-hand"))
    assert run(SUITE, "replay", agent=agent)
    run(SUITE, "record", agent=agent, select=casewright.Selection(cases=["twin"]))
    assert files() == ["store/by-hand", "store/c1", "store/twin"]


def test_a_moved_case_takes_its_recording(agent):
    casewright.save_suite(suite_of("shop:run", "Other").replace(name="other"), "other.yaml")
    [id] = move_cases(SUITE, ["c0"], "other.yaml").ids.values()
    assert files() == [f"other/{id}", "shop/c1"]
    lacking, moved = run("other.yaml", "replay", agent=agent).trials
    assert (lacking.status, moved.status) == ("error", "passed")
    assert "it has no recording" in lacking.reason


def edited(change):
    def damage(text):
        change(data := json.loads(text))
        return json.dumps(data, indent=2)

    return damage


@pytest.mark.parametrize("mode", ["replay", "reuse"])
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:200], "record the case again"),
        (lambda text: "[]", "record the case again"),
        (lambda text: text.replace("Hello", "Hallo"), "has been changed"),
        (lambda text: f"<<<<<<< HEAD\n{text}=======\n{text}>>>>>>> b\n", "git left a conflict"),
        (edited(lambda data: data["steps"][0].update(extends=3)), "only a step before it"),
        (edited(lambda data: data["steps"][0].pop("reply")), "reply"),
        (edited(lambda data: data.update(format=2)), "upgrade"),
    ],
)
def test_a_damaged_recording_is_refused_before_the_run(mode, damage, message):
    FILE.write_text(damage(FILE.read_text()))
    with pytest.raises(CasewrightError, match=rf"c0\.json.*{message}"):
        run(SUITE, mode, agent=lambda text: pytest.fail("it ran"))


def test_a_damaged_recording_can_be_made_again(agent):
    FILE.write_text("{")
    run(SUITE, "record", agent=agent)
    assert run(SUITE, "replay", agent=agent)
