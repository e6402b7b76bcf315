"""A script whose rows cannot be told from its code is never passed as free of personal data."""

import json

import pytest

from casewright import CasewrightError
from casewright.suites.mask import mask_file

TABLE = "CREATE TABLE people (id int, name text);\n"


@pytest.mark.parametrize(
    ("rows", "kind", "line"),
    [
        ("\\copy people FROM stdin\n1\tInes Okafor\n", "postgres", 2),
        ("SET x = 1\nCOPY people (id, name) FROM stdin;\n1\tInes Okafor\n\\.\n", "postgres", 5),
        ("INSERT INTO people VALUES (1, ines@fastmail.com);", "postgres", 2),
        ("INSERT INTO people VALUES (1, 'ines@fastmail.com');\0", "sqlite", 2),
    ],
)
def test_it_is_refused_with_its_line(write, rows, kind, line):
    write("crm.sql", TABLE + rows)
    case = {"id": "a", "input": "q", "expect": {"contains": "x"}}
    data = {"crm": {"path": "crm.sql", "kind": kind}}
    path = write("suite.json", json.dumps({"name": "s", "data": data, "cases": [case]}))
    with pytest.raises(CasewrightError, match=f"cannot be searched for personal data: line {line}"):
        mask_file(path)


def test_masking_is_not_blamed_for_a_script_that_never_loaded(write):
    write("crm.sql", "INSERT INTO people VALUES (1, 'ines@fastmail.com');")
    case = {"id": "a", "input": "q", "expect": {"contains": "x"}}
    data = {"crm": {"path": "crm.sql", "kind": "sqlite"}}
    with pytest.raises(CasewrightError, match="the script does not load: no such table"):
        mask_file(write("suite.json", json.dumps({"name": "s", "data": data, "cases": [case]})))
