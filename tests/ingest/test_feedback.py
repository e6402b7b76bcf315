import json

import pytest
from ingest.making import trace, turn

from casewright.errors import CasewrightError
from casewright.formats.feedback import Feedback, read_feedback
from casewright.ingest.add_cases import Destination
from casewright.ingest.convert_files import suite_from_feedback
from casewright.ingest.from_feedback import FLAG, case_from_feedback, cases_from_feedback
from casewright.suites.load import load_suite


def record(**fields):
    return Feedback(**{"feedback_id": "f", "input": "Invoice?", "output": "No."} | fields)


@pytest.mark.parametrize(
    ("fields", "expected", "rejected"),
    [
        ({"rating": "positive"}, "No.", None),
        ({"score": 0.5}, "No.", None),
        ({"rating": "positive", "score": 0}, "No.", None),
        ({"rating": "positive", "corrected_output": "Yes."}, "Yes.", None),
        ({"rating": "negative", "corrected_output": "Yes."}, "Yes.", "No."),
        ({"corrected_output": ["a"]}, {"value": ["a"]}, "No."),
    ],
)
def test_a_correction_wins_and_praise_confirms(fields, expected, rejected):
    case = case_from_feedback(record(**fields))
    assert (case.id, case.expect) == ("feedback-f", {"equals": expected})
    assert case.metadata.get("rejected_output") == rejected
    assert (case.tags, case.review_status) == (["from-feedback"], "needs_review")


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"score": 0.49}, "needs a `corrected_output`"),
        ({"rating": "negative", "corrected_output": " "}, "needs a `corrected_output`"),
        ({"rating": "positive", "output": None}, "needs the `output`"),
        ({"rating": "positive", "input": None}, "names no `run_id`"),
        ({"rating": "positive", "input": None, "run_id": "gone"}, "--traces"),
    ],
)
def test_each_skip_has_its_reason(fields, reason):
    made = cases_from_feedback([record(**fields)])
    assert not made.cases and reason in made.skipped[0].reason


def test_negative_feedback_can_be_a_disabled_draft():
    draft = case_from_feedback(record(rating="negative"), keep_negative=True)
    assert (draft.disabled, draft.expect, draft.metadata["rejected_output"]) == (True, {}, "No.")


def test_a_case_that_passes_on_the_rejected_answer_is_flagged():
    made = cases_from_feedback([record(rating="negative", corrected_output="No. ")])
    assert FLAG in made.cases[0].tags and list(made.notices.values()) == [["feedback-f"]]


def test_masking_does_not_hide_the_difference(write):
    fields = {"output": "Write to a@shop.com", "corrected_output": "Write to b@shop.com"}
    source = write("f.json", json.dumps([record(**fields).to_data()]))
    result = suite_from_feedback(source, Destination(save="s.yaml"))
    [case] = load_suite("s.yaml").cases
    assert case.expect["equals"] != case.metadata["rejected_output"]
    assert FLAG not in case.tags and not result.ledger.notices


def test_a_record_borrows_from_its_run_before_its_trace():
    runs = [trace("t", input="by trace"), trace("u", input="by run", metadata={"run_id": "r"})]
    both = record(input=None, rating="positive", run_id="r", trace_id="t")
    other = both.replace(feedback_id="g", run_id="unknown")
    made = cases_from_feedback([both, other], runs)
    assert [case.input for case in made.cases] == ["by run", "by trace"]


def test_feedback_on_a_conversation_is_about_the_reply_that_it_quotes():
    turns = [turn("Hi", output="Hello"), turn("Order 7?", "find", output="Lost"), turn("Oh")]
    run = trace(turns=turns, started_at="2025-06-01", metadata={"domain": "orders"})
    liked = case_from_feedback(record(input=None, output="Lost", rating="positive"), run)
    assert (liked.input, liked.now, liked.domain) == ("Order 7?", "2025-06-01", "orders")
    assert [message.content for message in liked.history] == ["Hi", "Hello"]
    assert [call.tool for call in liked.snapshot.load().calls] == ["find"]
    mended = case_from_feedback(record(input=None, output=None, corrected_output="Sorry"), run)
    assert (mended.input, mended.snapshot) == ("Oh", None)
    assert mended.metadata["rejected_output"] == "On its way."


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("f.json", '{"feedback": [{"feedback_id": 1, "rating": "Positive", "seen": 2}]}'),
        (
            "f.jsonl",
            '\ufeff{"feedback_id": "1", "rating": "positive", "score": null, "seen": 2}\r\n',
        ),
        ("f.yaml", "- {feedback_id: 1, rating: positive, comment: null, domain: '', seen: 2}"),
    ],
)
def test_reading(write, name, text):
    expected = Feedback(feedback_id="1", rating="positive", metadata={"seen": 2})
    assert read_feedback(write(name, text)) == [expected]


def test_every_bad_record_is_reported_with_its_line_and_none_is_echoed(write):
    source = write(
        "f.jsonl",
        """
        {"feedback_id": "a", "rating": "positive"}
        {"feedback_id": "a", "rating": "positive"}
        {"feedback_id": "b", "rating": "ana@example.org"}
        {"feedback_id": "c", "rating": "positive", "corected_output": "x"}
        {"feedback_id": "d", "score": 4}
        {"feedback_id": "e"}
        "text"
        """,
    )
    with pytest.raises(CasewrightError, match="mean 'corrected_output'") as caught:
        read_feedback(source)
    assert [problem.line for problem in caught.value.problems] == [2, 3, 4, 5, 6, 7]
    assert "ana@" not in str(caught.value)
