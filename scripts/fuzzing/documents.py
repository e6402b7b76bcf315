"""Readers of single files, which need no project around them. Give each some seeds."""

import json
import random
from contextlib import suppress
from pathlib import Path

import casewright
from casewright import curate
from casewright.calibration.labels import export_labels, split_labels
from casewright.files import json_text
from casewright.files.documents import dump_document, parse_document, read_document
from casewright.files.splicing import splice
from casewright.formats.samples import samples_from
from casewright.judges.replies import ConversationRuling, Ruling, marks_for
from casewright.llm.replies import find_object
from casewright.privacy.masker import PIIMasker
from casewright.reports.files import save_report
from fuzzing.mutation import changed

DRY_RUN = curate.Destination(save="made.yaml", salt="salt", dry_run=True)


def needing_nothing(attempt):
    def target():
        yield attempt, []

    return target


@needing_nothing
def documents(path):
    """What is parsed can be written again, and edited."""
    document = read_document(path)
    _ = document.positions
    assert parse_document(dump_document(document.data, path), path).data == document.data
    if isinstance(document.data, dict | list) and document.data:
        new = changed(document.data, random.Random(document.text), [None, 1, "a\nb", {"a": [1]}])
        splice(document, new)


@needing_nothing
def suites(path):
    """Ours and other tools'."""
    casewright.check_suite(path)


@needing_nothing
def imports(path):
    curate.import_file(path, DRY_RUN)


@needing_nothing
def feedback(path):
    curate.suite_from_feedback(path, DRY_RUN)


@needing_nothing
def samples(path):
    ids = {sample.case_id for _, sample in samples_from(read_document(path).data)}
    cases = [{"id": id, "input": "x"} for id in ids]
    suite = casewright.Suite.from_data({"name": "s", "expect": {"contains": "a"}, "cases": cases})
    casewright.evaluate(suite, path, run_history=False).model_dump_json()


@needing_nothing
def labels(path):
    split_labels(path, save="made.json", dry_run=True)
    export_labels(path)


@needing_nothing
def reports(path):
    report = casewright.load_report(path)
    casewright.gate(report)
    for earlier in Path().glob("made.*"):  # Another suite's report is never replaced.
        earlier.unlink()
    save_report(report, "made.json", junit="made.xml", html="made.html", markdown="made.md")


@needing_nothing
def replies(path):
    """A judge's. Here a refusal is a `ValueError`."""
    text = path.read_text("utf-8", "replace")
    for shape in (Ruling, ConversationRuling, marks_for(("tone",))):
        with suppress(ValueError):
            shape.model_validate(find_object(text, shape.model_fields), context=3).model_dump_json()


@needing_nothing
def masking(path):
    value = path.read_text("utf-8", "replace")
    if path.suffix == ".json":
        value = json_text.parse(value)
    for strategy in ("redact", "hash", "lookalike"):
        masked = PIIMasker(strategy, salt="salt").mask_value(value)
        json.dumps(masked, ensure_ascii=False, allow_nan=False).encode()
