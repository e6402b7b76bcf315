"""Data is scanned, and masked with its case's own mapping, in a copy."""

import json
import subprocess
from pathlib import Path

import pytest
from data_files.crm import ANA, BEN, POSTGRES, SQLITE, data_path, leaks, make_sqlite, opened, save
from hypothesis import given
from hypothesis import strategies as st
from postgres import programs

from casewright import CasewrightError, SuiteStore, load_suite
from casewright.cli.main import dispatch
from casewright.curate import export_suite
from casewright.data_files.sql_tokens import literal
from casewright.errors import VersionError
from casewright.privacy import scan_suite
from casewright.privacy.data.sql_cells import ScriptCells
from casewright.suites.mask import mask_file

ASKED = {"id": "a", "input": f"I am {ANA}", "expect": {"not_contains": [BEN]}}


def approve():
    return SuiteStore("store").approve("suite.json", approver="qa", allow_unreviewed=True)


def masked():
    """Mask, require that nothing real is left to find, and return the case's address."""
    with pytest.raises(VersionError, match="pii check"):
        approve()
    mask_file("suite.json")
    assert not leaks("suite.json", "snapshots") and approve()
    assert not mask_file("suite.json", check=True).has_personal_data
    return load_suite("suite.json").cases[0].input.split()[-1]


@pytest.mark.parametrize("is_shared", [True, False])
@pytest.mark.parametrize("name", ["crm.db", "crm.sql"])
def test_a_lookalike_finds_its_row_and_the_source_is_not_touched(name, is_shared):
    make_sqlite() if name == "crm.db" else Path(name).write_text(SQLITE)
    before, data = Path(name).read_bytes(), {"data": {"crm": {"path": name, "kind": "sqlite"}}}
    save([ASKED], **data) if is_shared else save([ASKED | data])
    email, database = masked(), opened(data_path())
    query = (
        "SELECT o.id, a.kind, c.email_verified_at, c.name, o.note FROM customers c "
        "JOIN orders o ON o.customer_id = c.id JOIN addresses a ON a.id = c.address "
        "JOIN newsletter ON subscriber = email WHERE email = ?"
    )
    [(*same, person, note)] = database.execute(query, [email])
    assert same == ["B204", "home", "2024-01-02 03:04:05"]
    assert note == f"It's for {person};\n-- 100% \\ sure"
    [forbidden] = load_suite("suite.json").cases[0].expect["not_contains"]
    assert database.execute("SELECT id FROM customers WHERE email = ?", [forbidden]).fetchone()
    assert Path(name).read_bytes() == before


@pytest.mark.parametrize("options", [[], ["--inserts"]])
def test_a_masked_dump_of_postgresql_loads(postgres, options):
    url = postgres.create_database(POSTGRES)
    subprocess.run([programs() / "pg_dump", "-f", "crm.sql", *options, url], check=True)
    save([ASKED], data={"crm": "crm.sql"})
    email, url = masked(), postgres.create_database()
    query = f"""SELECT emails[1], about->>'contact' FROM "Extra"."Pro%file"
        JOIN public.customers ON id = customer_id WHERE email = '{email}'"""
    psql = [programs() / "psql", "-qAtv", "ON_ERROR_STOP=1", "-f", data_path(), "-c", query, url]
    assert f"{email}|{email}" in subprocess.check_output(psql, text=True)


def test_json_and_a_folders_files_and_their_names(write):
    write("crm/people.json", json.dumps({ANA: {"name": "Ana Kowalska", "phone": "415-867-5309"}}))
    write("crm/customers.csv", "Customers\nid;last_name;id\n7;Lindqvist;1;more\n8;Okafor\n")
    write("crm/log.jsonl", json.dumps({"to": BEN}))
    write(f"crm/mail/{ANA}.txt", "Dear Ms Kowalska")
    write("crm/policy.json", '{"days":   30}')
    make_sqlite("crm/old.sqlite")
    save([ASKED | {"data": {"crm": "crm", "more": "crm/people.json"}}])
    email, folder = masked(), data_path()
    assert list(json.loads((folder / "people.json").read_text())) == [email]
    assert [file.name for file in (folder / "mail").iterdir()] == [f"{email}.txt"]
    assert (folder / "policy.json").read_text() == '{"days":   30}'


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("crm/scan.png", b"\x89PNG\0\0"),
        ("crm/notes.txt", ANA.encode("utf-16")),
        ("crm.sql", b"INSERT INTO t VALUES ('never closed"),
        ("crm.sql", b"COPY t FROM stdin (FORMAT csv);\n1,2\n\\.\n"),
    ],
)
def test_what_cannot_be_read_is_not_passed_as_clean(name, content):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(content)
    case, path = {"id": "a", "input": "q", "expect": {"contains": ["x"]}}, Path(name).parts[0]
    save([case], data={"crm": path})
    with pytest.raises(VersionError, match="1 unscanned"):
        approve()
    with pytest.raises(CasewrightError, match="cannot be searched for personal data"):
        mask_file("suite.json", check=True)
    save([case], data={"crm": {"path": path, "allow_pii": True}})
    assert "data not scanned, as it has allow_pii: crm" in approve().checks[1].detail


def test_rows_that_were_deleted_from_a_folders_database_do_not_reach_a_version():
    Path("crm").mkdir()
    rows = f"CREATE TABLE t (x); INSERT INTO t VALUES ('{ANA}'), (1); DELETE FROM t WHERE x <> 1;"
    make_sqlite("crm/old.db", f"PRAGMA secure_delete = 0; {rows}")
    save([ASKED | {"input": "hi", "expect": {"contains": ["x"]}}], data={"crm": "crm"})
    assert leaks("crm") and approve() and not leaks("store")


def test_bytes_full_text_indexes_and_two_spellings_of_one_address():
    script = f"""CREATE TABLE users (id integer PRIMARY KEY, email text UNIQUE, photo, raw);
    INSERT INTO users VALUES
      (5, '{ANA}', X'ff' || CAST('{BEN * 3}' AS BLOB), CAST('{BEN}' AS BLOB)),
      (6, '{ANA.title()}', NULL, NULL);
    UPDATE users SET photo = CAST(photo AS BLOB);
    CREATE VIRTUAL TABLE search USING fts5(email, content=users, content_rowid=id);
    INSERT INTO search (search) VALUES ('rebuild');
    CREATE VIRTUAL TABLE notes USING fts5(body);
    INSERT INTO notes (rowid, body) VALUES (9, 'kettle for {ANA}');"""
    make_sqlite(script=script)
    save([ASKED], data={"crm": "crm.db"})
    email, database = masked(), opened(data_path())
    assert database.execute("SELECT rowid FROM search(?)", [f'"{email}"']).fetchall() == [
        (5,),
        (6,),
    ]
    assert database.execute("SELECT rowid FROM notes('kettle')").fetchall() == [(9,)]


def holds_surname(*folders):
    """An index splits an address into words, so `leaks` would not find it."""
    files = (file for folder in folders for file in Path(folder).rglob("*") if file.is_file())
    spellings = b"zwolinska", b"zwolinska".hex().encode()
    return any(each in file.read_bytes().lower() for file in files for each in spellings)


@pytest.mark.parametrize("module", ["fts3(body)", "fts4(body)", "fts5(body)"])
@pytest.mark.parametrize("then", ["SELECT 1", "DELETE FROM notes WHERE rowid = 1"])
def test_no_word_stays_in_a_full_text_index_even_of_a_deleted_row(module, then):
    Path("crm").mkdir()
    script = f"""CREATE VIRTUAL TABLE notes USING {module};
    INSERT INTO notes VALUES ('zwolinska@mailbox.org'), ('a kettle'); {then}"""
    make_sqlite("crm/crm.db", script)
    save([ASKED | {"input": "hi", "expect": {"contains": ["x"]}}], data={"crm": "crm/crm.db"})
    masked()
    assert holds_surname("crm") and not holds_surname("snapshots", "store")
    query = "SELECT rowid FROM notes WHERE notes MATCH 'kettle'"
    assert opened(data_path()).execute(query).fetchall() == [(2,)]


def test_a_table_that_is_named_like_part_of_an_index_is_masked_and_kept():
    script = f"""CREATE TABLE notes_content (body); INSERT INTO notes_content VALUES ('{ANA}');
    CREATE VIRTUAL TABLE notes USING fts5(body, content=notes_content);
    CREATE TABLE notes_stat AS SELECT '{BEN}' AS body;
    CREATE VIRTUAL TABLE words USING fts5vocab(notes, row);"""
    make_sqlite(script=script)
    save([ASKED], data={"crm": "crm.db"})
    email, database = masked(), opened(data_path())
    assert database.execute("SELECT notes.body FROM notes, notes_stat").fetchone() == (email,)


def test_a_dump_of_an_index_is_masked_and_still_searches():
    script = "CREATE VIRTUAL TABLE notes USING fts4(body); INSERT INTO notes VALUES ('kettle');"
    database = opened(make_sqlite(script=script))
    database.executescript("INSERT INTO notes VALUES ('zwolinska'); DELETE FROM notes WHERE oid=2")
    lines = [line for line in database.iterdump() if not line.startswith('INSERT INTO "notes" ')]
    Path("crm.sql").write_text("\n".join(lines))
    save([ASKED], data={"crm": {"path": "crm.sql", "kind": "sqlite"}})
    masked()
    assert not holds_surname("snapshots", "store")
    assert opened(data_path()).execute("SELECT 1 FROM notes WHERE body MATCH 'kettle'").fetchall()


def test_the_planners_samples_stay_behind():
    script = f"""CREATE TABLE t (a); PRAGMA writable_schema = 1;
    CREATE TABLE sqlite_stat4 (tbl, idx, neq, nlt, ndlt, sample);
    INSERT INTO sqlite_stat4 (tbl, sample) VALUES ('t', '{ANA}');"""
    make_sqlite(script=script)
    save([ASKED | {"input": "hi", "expect": {"contains": ["x"]}}], data={"crm": "crm.db"})
    assert leaks("crm.db") and approve() and not leaks("store")


@pytest.mark.parametrize("state", ["real", "masked", "made up"])
def test_a_case_that_is_added_later_still_finds_its_row(state):
    make_sqlite()
    save(
        [ASKED | {"input": "hi"}], data={"crm": {"path": "crm.db", "allow_pii": state == "made up"}}
    )
    if state == "masked":
        mask_file("suite.json")
    assert dispatch(["suite", "add-case", "suite.json", "--id", "b", "--input", f"I am {ANA}"]) == 0
    case = load_suite("suite.json").case("b")
    email = case.input.split()[-1]
    assert (email == ANA) == (state == "made up") and bool(case.data) == (state == "real")
    query = "SELECT id FROM customers WHERE email = ?"
    assert opened(data_path(case=1)).execute(query, [email]).fetchall() == [(2,)]
    assert not [f for f in scan_suite(load_suite("suite.json")) if f.case == "b"]


def test_a_case_with_allow_pii_keeps_the_data_that_it_had():
    make_sqlite()
    save([ASKED, ASKED | {"id": "b", "allow_pii": True}], data={"crm": "crm.db"})
    result = mask_file("suite.json")
    assert data_path(case=1).name == "crm.db" and not leaks(data_path())
    assert result.sent_to_review == ["a"]


def test_an_unmasked_file_of_ours_is_deleted_and_a_dry_run_writes_nothing():
    make_sqlite()
    save([ASKED], data={"crm": "crm.db"})
    assert mask_file("suite.json", dry_run=True).findings and not Path("snapshots").exists()
    export_suite("suite.json", "out/suite.json")
    assert leaks("out")
    mask_file("out/suite.json")
    assert not leaks("out")


@given(st.text(), st.booleans())
def test_a_literal_reads_back(text, is_postgres):
    script = f"INSERT INTO t (a, b) VALUES ({literal(text, is_postgres)}, 1);"
    [[cell, _]] = ScriptCells(script, is_postgres).rows
    assert cell.value in (text, text.encode()) and "\r" not in script
