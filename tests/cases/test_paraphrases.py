import sys
from importlib.util import find_spec

import pytest

from casewright import Case, CasewrightError, Suite, load_suite, save_suite
from casewright.cases import paraphrases
from casewright.cases.paraphrases import find_paraphrases
from casewright.suites.dedupe import dedupe_suite

TEXTS = {
    "reset": "How do I reset my password?",
    "parcel": "Where is my parcel?",
    "copy": "how do i reset my password",
    "reworded": "What is the way to reset my password?",
    "invoice": "Can I pay by invoice?",
}
SUITE = Suite(name="s", cases=[Case(id=id, input=text) for id, text in TEXTS.items()])


@pytest.mark.skipif(not find_spec("sentence_transformers"), reason="needs the `local` extra")
def test_paraphrases_are_suggested_and_never_dropped(monkeypatch):
    monkeypatch.setattr(paraphrases, "_BATCH", 2)
    save_suite(SUITE, "s.yaml")
    (found,) = dedupe_suite("s.yaml", semantic={}, drop=True).to_data()["paraphrases"]
    assert (found["case_id"], found["similar_to"]) == ("reworded", "reset")
    assert 0.9 <= found["similarity"] < 1
    assert [c.id for c in load_suite("s.yaml").cases] == ["reset", "parcel", "reworded", "invoice"]
    assert find_paraphrases(Suite(name="s")) == []


def test_a_missing_extra_names_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(CasewrightError, match=r"pip install '\.\[local\]'"):
        find_paraphrases(SUITE, model="not-loaded-yet")


def test_limits_are_checked_before_the_model_loads(monkeypatch):
    with pytest.raises(CasewrightError, match="at most 1, not 90"):
        find_paraphrases(SUITE, threshold=90)
    monkeypatch.setattr(paraphrases, "_MOST_CASES", 3)
    with pytest.raises(CasewrightError, match="at most 3 cases"):
        find_paraphrases(SUITE)
