"""One customer's rows come out of a live database, masked, and behave as they did there."""

import json
import socket
import sqlite3
from pathlib import Path
from random import Random

import pytest
from data_files.crm import ANA, POSTGRES, data_path, leaks, make_sqlite, opened, save
from postgres import PASSWORD

from casewright import CasewrightError, SuiteStore, load_suite
from casewright.cli.main import dispatch
from casewright.curate import CustomerRows, extract_data
from casewright.extraction import related_rows
from casewright.suites.mask import mask_file

HERS = {
    "addresses": 1, "categories": 2, "comments": 2, "customers": 1, "items": 2,
    "newsletter": 1, "orders": 1, "products": 1, "refunds": 1,
}  # fmt: skip


def extract(row=None, **how):
    customer = CustomerRows("CRM_URL", row or {"customers.id": "2"}, **{"data": "crm"} | how)
    return extract_data("suite.json", "a", customer)


@pytest.fixture
def sqlite(monkeypatch):
    monkeypatch.setenv("CRM_URL", f"sqlite:///{make_sqlite().absolute()}")
    save()


@pytest.fixture(scope="module")
def crm_url(postgres):
    return postgres.create_database(POSTGRES)


@pytest.fixture(params=["sqlite", "postgres"])
def load(request, monkeypatch):
    """Sets up a live database, and returns a function that loads the case's data."""
    if request.param == "sqlite":
        request.getfixturevalue("sqlite")
        return lambda: opened(data_path())
    server = request.getfixturevalue("postgres")
    monkeypatch.setenv("CRM_URL", request.getfixturevalue("crm_url"))
    save()

    def load():
        url = server.create_database(data_path().read_text())
        request.addfinalizer((connection := server.connect(url.rpartition("/")[2])).close)
        return connection

    return load


def email():
    return load_suite("suite.json").case("a").input.split()[-1]


def test_her_rows_and_nobody_elses_with_the_whole_schema(load):
    result = extract()
    assert {t: n for t, n in result.rows.items() if "." not in t} == HERS
    assert "referred_by is null" in result.notes[0] and "settings, tickets" in result.notes[-1]
    assert not leaks("suite.json", "snapshots") and PASSWORD not in data_path().read_text()
    assert SuiteStore("store").approve("suite.json", approver="qa", allow_unreviewed=True)
    copy = load()
    query = f"""SELECT o.id, c.name, o.note, o.status FROM customers c JOIN orders o
        ON o.customer_id = c.id JOIN newsletter ON subscriber = email WHERE email = '{email()}'"""
    [(order, name, note, status)] = copy.execute(query).fetchall()
    # The trigger did not fire as the old refund was loaded.
    assert (order, note, status) == ("B204", f"It's for {name};\n-- 100% \\ sure", "paid")
    refund = "INSERT INTO refunds (order_id, line, amount) VALUES ('B204', 1, {}) RETURNING id"
    assert copy.execute(refund.format(1)).fetchall() == [(4,)]
    assert copy.execute("SELECT status FROM orders").fetchall() == [("refunded",)]
    assert copy.execute("SELECT * FROM spending").fetchall() == [(2, 1)]
    with pytest.raises(Exception, match=r"(?i)check constraint"):
        copy.execute(refund.format(-1))
    before = Path("suite.json").read_text()
    assert extract() and Path("suite.json").read_text() == before


def test_tables_without_keys_can_be_named_and_others_skipped(load):
    links = {"tickets.sender": "customers.email"}
    rows = extract(tables=["settings", "orders"], links=links, skip_tables=["comments"]).rows
    assert (rows["settings"], rows["tickets"], rows["orders"]) == (
        1,
        1,
        1,
    ) and "comments" not in rows
    assert load().execute("SELECT sender FROM tickets").fetchall() == [(email(),)]


def test_postgresql_keeps_its_types_partitions_and_views(postgres, monkeypatch):
    more = """CREATE TABLE visits (customer_id integer REFERENCES customers, day date,
        at timestamptz,
        score float8) PARTITION BY RANGE (day);
    CREATE TABLE visits_all PARTITION OF visits DEFAULT;
    INSERT INTO visits VALUES (2, '2024-05-01', '2024-05-01 10:00+02', 'NaN'), (1, NULL, NULL, 1);
    CREATE TABLE old_comments () INHERITS (comments);
    INSERT INTO old_comments VALUES ('B204', 2, 'old');
    CREATE FOREIGN DATA WRAPPER nothing; CREATE SERVER elsewhere FOREIGN DATA WRAPPER nothing;
    CREATE USER MAPPING FOR tester SERVER elsewhere OPTIONS (password 'remote-secret');"""
    monkeypatch.setenv("CRM_URL", postgres.create_database(POSTGRES + more))
    save()
    result = extract({"customers.email": ANA})
    assert result.masked["binary"] == 1 and result.rows["comments"] == 2
    script = data_path().read_text()
    assert "remote-secret" not in script and "foreign tables" in str(result.notes)
    query = """SELECT emails[1], about->>'contact', reset_token::text, phone_channel, next, n,
        score::text
        FROM "Extra"."Pro%file", sold, visits"""
    with postgres.connect(postgres.create_database(script).rpartition("/")[2]) as copy:
        [(first, contact, token, *rest)] = copy.execute(query).fetchall()
    assert first == contact == email() and "a0eebc99" not in token and rest == ["post", 3, 2, "NaN"]
    assert not mask_file("suite.json", check=True).has_personal_data


def test_a_user_who_may_only_select_gets_sequences_that_give_new_ids(postgres, monkeypatch):
    grants = f"""DROP SCHEMA "Extra" CASCADE; CREATE ROLE only_reads LOGIN PASSWORD '{PASSWORD}';
    GRANT SELECT ON ALL TABLES IN SCHEMA public TO only_reads;"""
    url = postgres.create_database(POSTGRES + grants)
    monkeypatch.setenv("CRM_URL", url.replace("tester", "only_reads"))
    save()
    extract()
    url = postgres.create_database(data_path().read_text())
    with postgres.connect(url.rpartition("/")[2]) as copy:
        assert copy.execute("INSERT INTO refunds DEFAULT VALUES RETURNING id").fetchone() == (2,)


def test_a_masked_case_names_its_customer_by_the_lookalike(sqlite):
    stubs = [{"tool": "send_mail", "result": "sent"}]
    save([{"id": "a", "input": f"Ana Kowalska, at {ANA}", "stubs": stubs}])
    mask_file("suite.json", salt="an earlier key")
    said = load_suite("suite.json").case("a").input
    extract({"customers.email": email()})
    [(name, address)] = opened(data_path()).execute("SELECT name, email FROM customers")
    assert load_suite("suite.json").case("a").input == said == f"{name}, at {address}"
    Path(".casewright/lookalikes.jsonl").unlink()
    with pytest.raises(CasewrightError, match="not on this machine"):
        extract()


def test_new_rows_replace_the_old_file_and_the_source_is_only_read(sqlite):
    before = Path("crm.db").read_bytes()
    Path("crm.db").chmod(0o444)
    extract()
    extract(tables=["settings"])
    assert list(Path("snapshots/data").absolute().iterdir()) == [data_path()]
    assert Path("crm.db").read_bytes() == before
    source = load_suite("suite.json").case("a").data["crm"]
    assert (source.env, source.scheme, source.kind) == ("CRM_URL", "sqlite", "sqlite")


@pytest.mark.parametrize("seed", range(4))
def test_on_any_rows_the_keys_hold_and_no_other_customers_order_comes(seed, monkeypatch):
    pick = Random(seed).randrange
    script = """CREATE TABLE Users (id integer PRIMARY KEY, boss REFERENCES users);
    CREATE TABLE coupons (code PRIMARY KEY, owner NOT NULL REFERENCES USERS (ID)) WITHOUT ROWID;
    CREATE TABLE orders (id integer PRIMARY KEY, user NOT NULL REFERENCES Users,
        coupon REFERENCES coupons);"""
    for n in range(30):
        script += f"INSERT INTO orders VALUES ({n}, {pick(5)}, 'c{pick(5)}');"
    for n in range(5):
        script += f"INSERT INTO Users VALUES ({n}, {pick(5)});"
        script += f"INSERT INTO coupons VALUES ('c{n}', {pick(5)});"
    monkeypatch.setenv("CRM_URL", str(make_sqlite(script=script)))
    save()
    extract({"Users.id": 0})
    hers = opened(Path("crm.db")).execute("SELECT * FROM orders WHERE user = 0").fetchall()
    assert opened(data_path()).execute("SELECT * FROM orders").fetchall() == hers


@pytest.mark.parametrize("limit", ["MAX_EXTRACTED_ROWS", "MAX_EXTRACTED_BYTES"])
def test_it_stops_at_a_limit(limit, sqlite, monkeypatch):
    monkeypatch.setattr(related_rows, limit, 4 if "ROWS" in limit else 200)
    with pytest.raises(CasewrightError, match=r"pass .* at the table \w+.*skip_tables"):
        extract()
    assert not Path("snapshots").exists()


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ({"row": {"customer.id": 2}}, "did you mean 'customers'"),
        ({"row": {"customers.mail": 2}}, "did you mean 'email'"),
        ({"row": {"id": 2}}, "TABLE.COLUMN"),
        ({"row": {"customers.email": "x' OR '1' = '1"}}, "no row of customers has that email"),
        ({"row": {"items.sku": "kettle"}}, "more than one row"),
        ({"row": {"customers.id": 2, "orders.id": "B204"}}, "in one table"),
        ({"row": {"customers.id": "{customer}"}}, "needs the param 'customer'"),
        ({"tables": ["customers"]}, "every customer"),
        ({"data": None}, "needs a name"),
    ],
)
def test_a_wrong_request_is_refused(sqlite, how, message):
    with pytest.raises(CasewrightError, match=message):
        extract(**how)


@pytest.mark.parametrize(
    ("fields", "message"),
    [({"input": "I am [EMAIL]"}, "placeholders"), ({"allow_pii": True}, "would not be masked")],
)
def test_a_case_that_cannot_share_a_mapping_is_refused(sqlite, fields, message):
    save([{"id": "a", "input": "hi"} | fields])
    with pytest.raises(CasewrightError, match=message):
        extract()


def test_a_bad_url_gives_its_cause_and_is_never_printed(postgres, crm_url, monkeypatch, capsys):
    save()
    Path("junk.db").write_text("junk")
    Path("torn.db").write_bytes(b"SQLite format 3\0" + bytes(200))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        down = crm_url.replace(str(postgres.port), str(closed.getsockname()[1]))
        for url, cause in [
            ("", "is not set"),
            ("sqlite:///private/missing.db", "$CRM_URL"),
            ("junk.db", "not a SQLite database"),
            ("torn.db", "cannot be read"),
            (f"mysql://tester:{PASSWORD}@127.0.0.1/x", "neither SQLite nor PostgreSQL"),
            (f"postgresql://tester:{PASSWORD}@127.0.0.1:port/x", "not a database's URL"),
            (down, "Connection refused"),
            (crm_url.replace(PASSWORD, f"{PASSWORD}!"), "password authentication failed"),
            (postgres.url_of("private"), "does not exist"),
            (crm_url, "invalid input syntax for type integer"),
        ]:
            monkeypatch.setenv("CRM_URL", url)
            words = f"suite extract suite.json a --data crm --row customers.id={ANA} --from-env"
            assert dispatch([*words.split(), "CRM_URL"]) == 2
            said = capsys.readouterr().err
            assert cause in said
            assert not any(part in said for part in (PASSWORD, "tester", "127.0", "private", ANA))
    assert dispatch([*words.split(), crm_url]) == 2 and PASSWORD not in capsys.readouterr().err


def test_the_command_sees_what_a_live_writer_has_committed(sqlite, capsys):
    writer = sqlite3.connect("crm.db", isolation_level=None)
    writer.executescript(
        """PRAGMA journal_mode = wal; INSERT INTO orders (id, customer_id) VALUES ('E1', 2);
        BEGIN; INSERT INTO orders (id, customer_id) VALUES ('E2', 2);"""
    )
    save([{"id": "a", "input": "hi", "params": {"who": 2}}], data={"crm": "crm.db"})
    words = ["suite", "extract", "suite.json", "a", "--from-env=CRM_URL"]
    words.append("--row=customers.id={who}")
    assert dispatch([*words, "--dry-run", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["rows"]["orders"] == 2
    assert not Path("snapshots").exists()
    assert dispatch(words) == 0 and "gave a 13 rows" in capsys.readouterr().out
    writer.close()


GIFTS = """
CREATE TABLE shops (id integer PRIMARY KEY);
CREATE TABLE people (
  id integer PRIMARY KEY, shop integer NOT NULL REFERENCES shops, login varchar(8) NOT NULL,
  email text NOT NULL UNIQUE, code text NOT NULL, tier text NOT NULL CHECK (tier IN ('a', 'b')),
  since date NOT NULL, debt integer NOT NULL, remark text, UNIQUE (shop, code));
CREATE TABLE gifts (
  giver integer NOT NULL REFERENCES people, taker integer NOT NULL REFERENCES people,
  CHECK (giver <> taker));
INSERT INTO shops VALUES (1), (2);
INSERT INTO people VALUES (2, 1, 'hers', 'a@example.com', 'K1', 'a', '2020-01-01', 0, NULL),
  (3, 2, 'his', 'bo@example.org', 'Q77', 'b', '2011-11-11', 98765, 'is bankrupt'),
  (4, 2, 'theirs', 'cy@example.org', 'Q88', 'b', '2011-11-11', 98765, 'is bankrupt');
INSERT INTO gifts VALUES (2, 3), (4, 2), (3, 4);
"""


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_a_key_that_cannot_be_null_gets_a_made_up_customer(kind, request, monkeypatch):
    server = request.getfixturevalue("postgres") if kind == "postgres" else None
    url = server.create_database(GIFTS) if server else str(make_sqlite(script=GIFTS))
    monkeypatch.setenv("CRM_URL", url)
    save()
    result = extract({"people.id": 2})
    assert result.rows == {"gifts": 2, "people": 3, "shops": 1}
    assert "2 made-up rows" in result.notes[0]
    script = data_path().read_text()
    theirs = (
        "'his'",
        "theirs",
        "bo@example.org",
        "cy@example.org",
        "Q77",
        "Q88",
        "2011-11",
        "98765",
        "bankrupt",
    )
    assert [value for value in theirs if value in script] == []
    assert server.create_database(script) if server else opened(data_path())
