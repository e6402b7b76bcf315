import json
from pathlib import Path

import pytest

from casewright.errors import CasewrightError
from casewright.ingest.add_cases import Destination
from casewright.ingest.import_file import import_file
from casewright.suites.load import load_suite


def test_a_new_suite_is_masked(cli, write):
    write("c.csv", "Question,contains\nI am ann@example.com,hello\n")
    flags = "--name", "support", "--version", "1.0.0", "--save", "s.yaml", "--json"
    result = cli("suite", "import", "c.csv", "--map", "question=input", *flags)
    (case,) = load_suite("s.yaml").cases
    assert json.loads(result.stdout)["added"] == [case.id]
    assert case.input == "I am [EMAIL]"


def test_one_bad_row_and_nothing_is_written(cli, write):
    write("c.csv", "input,max_steps\na,1\nb,many\n")
    suite = write("s.yaml", "name: s\ncases: []\n")
    result = cli("suite", "import", "c.csv", "--into", "s.yaml", code=2)
    assert result.stderr.startswith("c.csv:3:2: max_steps: expected a number")
    assert suite.read_text() == "name: s\ncases: []\n"


def test_a_row_can_name_a_check_of_the_suite_that_it_joins(write):
    write(
        "table_checks.py",
        """
        from casewright import Verdict, check

        @check
        def at_most_words(trace, *, value: int):
            return Verdict(len(trace.output.split()) <= value)
        """,
    )
    write("s.yaml", "name: s\nimports: [table_checks]\nexpect: {max_steps: 3}\ncases: []\n")
    write("c.csv", 'input,without,expect\na,max_steps,{"at_most_words": 5}\n')
    import_file("c.csv", Destination(into="s.yaml"))
    again, _ = import_file("c.csv", Destination(into="s.yaml"))
    (case,) = load_suite("s.yaml").cases
    assert (case.expect, again.already_there) == ({"at_most_words": 5}, [case.id])


def test_an_expectation_that_slipped_under_the_input_is_noticed(write):
    write("c.yaml", "- id: a\n  input:\n    text: Hi\n    expected_contains: [x]\n")
    added, _ = import_file("c.yaml", Destination(save="s.yaml"))
    assert added.unchecked == ["a"]


def test_the_source_is_never_replaced(write):
    write("c.yaml", "- input: a\n")
    with pytest.raises(CasewrightError, match="another name"):
        import_file("c.yaml", Destination(save="c.yaml", force=True))
    assert Path("c.yaml").read_text() == "- input: a\n"
