"""The replies that an earlier release kept for Review are still found. No sample is ever edited."""

import shutil
import stat
from pathlib import Path

from casewright import Case
from casewright.ingest.recorded_replies import keep_replies, recorded_replies

SAMPLES = Path(__file__).with_name("recorded_replies")
# A file's name is worked out from these two, so the name is part of the format.
CASE = Case.from_data(
    {
        "id": "any",
        "input": "Please refund order B204, the lid is cracked",
        "source": {
            "kind": "trace",
            "file": "refunds.jsonl",
            "row": 1,
            "trace_id": "cracked-lid",
            "run_id": "cracked-lid",
        },
    }
)


def test_kept_replies_are_found(project):
    shutil.copytree(SAMPLES / "format-1", project / ".casewright/replies")
    assert recorded_replies(CASE) == ["I have refunded $42.50 for order B204."]


def test_they_are_private_and_a_later_format_is_not_misread(project):
    keep_replies([(CASE, ["Done."])])
    folder = project / ".casewright/replies"
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert (folder / ".gitignore").read_text() == "*\n"
    (file,) = folder.glob("*.json")
    file.write_text(file.read_text().replace('"format": 1', '"format": 2'))
    assert recorded_replies(CASE) == []
