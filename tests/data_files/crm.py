"""A small database of customers, with the keys that make extraction and masking hard."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from casewright import load_suite
from casewright.copies.sources import resolve_data

ANA, BEN = "ana.kowalska@mailbox.org", "ben.okafor@fastpost.net"
REAL = [ANA, BEN, "Kowalska", "Okafor", "Lindqvist", "867-5309", "Maple", "1987-03-14"]

#: It is valid in SQLite, and in PostgreSQL with another `{id}`.
SCHEMA = """
CREATE TABLE customers (
  id {id}, name text NOT NULL, email varchar(60) NOT NULL UNIQUE, phone text, birth_date date,
  email_verified_at timestamp, referred_by integer REFERENCES customers (id), address integer);
CREATE TABLE addresses (
  id integer PRIMARY KEY, customer_id integer NOT NULL REFERENCES customers (id), street text,
  kind text CHECK (kind IN ('home', 'work')));
CREATE TABLE categories (id integer PRIMARY KEY, title text, parent integer REFERENCES categories);
CREATE TABLE products (sku text PRIMARY KEY, price numeric, category integer REFERENCES categories);
CREATE TABLE orders (
  id text PRIMARY KEY, customer_id integer NOT NULL REFERENCES customers (id), note text,
  status text NOT NULL DEFAULT 'paid');
CREATE TABLE items (
  order_id text REFERENCES orders (id), line integer, sku text NOT NULL REFERENCES products (sku),
  PRIMARY KEY (order_id, line));
CREATE TABLE refunds (
  id {id}, order_id text, line integer, amount numeric CHECK (amount > 0),
  FOREIGN KEY (order_id, line) REFERENCES items (order_id, line));
CREATE TABLE comments (
  order_id text REFERENCES orders (id), author integer REFERENCES customers (id), body text);
CREATE TABLE newsletter (subscriber varchar(60) PRIMARY KEY REFERENCES customers (email));
CREATE TABLE tickets (sender text, body text);
CREATE TABLE settings (setting text, amount integer);
CREATE INDEX by_customer ON orders (customer_id);
CREATE VIEW spending AS SELECT customer_id, count(*) AS orders FROM orders GROUP BY customer_id;
"""
ROWS = f"""
INSERT INTO customers (name, email, phone, birth_date, email_verified_at, referred_by) VALUES
  ('Ben Okafor', '{BEN}', NULL, NULL, NULL, NULL),
  ('Ana Kowalska', '{ANA}', '+1 415 867-5309', '1987-03-14', '2024-01-02 03:04:05', 1),
  ('Sara Lindqvist', 'sara@lindqvist.se', NULL, NULL, NULL, 2);
INSERT INTO addresses VALUES (701, 2, '12 Maple Street', 'home'), (702, 1, '9 Oak Road', 'work');
UPDATE customers SET address = 701 WHERE id IN (2, 3);
INSERT INTO categories VALUES (1, 'all', NULL), (2, 'kitchen', 1), (3, 'garden', 1);
INSERT INTO products VALUES ('kettle', 42.5, 2), ('hose', 9, 3);
INSERT INTO orders (id, customer_id, note) VALUES
  ('B204', 2, 'It''s for Ana Kowalska;\n-- 100% \\ sure'), ('C310', 1, NULL), ('D777', 3, NULL);
INSERT INTO items VALUES ('B204', 1, 'kettle'), ('B204', 2, 'kettle'), ('C310', 1, 'kettle'),
  ('D777', 2, 'hose');
INSERT INTO refunds (order_id, line, amount) VALUES ('B204', 2, 5), ('C310', 1, 6), ('D777', 2, 7);
INSERT INTO comments VALUES ('B204', 2, 'ok'), ('B204', 2, 'ok'), ('B204', 1, 'not hers');
INSERT INTO newsletter VALUES ('{ANA}'), ('{BEN}');
INSERT INTO tickets VALUES ('{ANA}', 'help'), ('{BEN}', 'hello');
INSERT INTO settings VALUES ('limit', 500);
"""
SQLITE = (
    SCHEMA.format(id="integer PRIMARY KEY AUTOINCREMENT").replace(
        "address integer", "address integer REFERENCES addresses"
    )
    + ROWS
    + """CREATE TRIGGER refunded AFTER INSERT ON refunds BEGIN
  UPDATE orders SET status = 'refunded' WHERE id = new.order_id; END;"""
)
POSTGRES = (
    SCHEMA.format(id="integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY")
    + ROWS
    + f"""
ALTER TABLE customers ADD FOREIGN KEY (address) REFERENCES addresses;
CREATE FUNCTION mark() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  UPDATE orders SET status = 'refunded' WHERE id = new.order_id; RETURN new; END $$;
CREATE TRIGGER refunded AFTER INSERT ON refunds FOR EACH ROW EXECUTE FUNCTION mark();
CREATE SCHEMA "Extra";
CREATE TYPE channel AS ENUM ('post', 'mail');
CREATE TABLE "Extra"."Pro%file" (
  customer_id integer REFERENCES customers, emails text[], reset_token uuid, photo bytea,
  about jsonb, phone_channel channel, next integer GENERATED ALWAYS AS (customer_id + 1) STORED);
INSERT INTO "Extra"."Pro%file" VALUES (2, '{{{ANA},NULL}}', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11',
  decode(repeat('ff00', 40), 'hex'), '{{"contact": "{ANA}"}}', 'post');
CREATE MATERIALIZED VIEW sold AS SELECT count(*) AS n FROM items;
"""
)


def make_sqlite(path="crm.db", script=SQLITE):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)
    return Path(path)


def save(cases=None, path="suite.json", **settings):
    """Write a suite. By default its one case asks about Ana."""
    cases = cases or [{"id": "a", "input": f"I am {ANA}", "expect": {"contains": ["B204"]}}]
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(
        json.dumps({"name": Path(path).stem, "cases": cases} | settings, indent=1)
    )


def data_path(suite="suite.json", case=0, **how):
    suite = load_suite(suite, **how)
    return resolve_data(suite, suite.cases[case])["crm"].path


def opened(path):
    """Return a SQLite file, or what a script builds, in memory."""
    database = sqlite3.connect(":memory:")
    if path.suffix == ".sql":
        database.executescript(path.read_text())
    else:
        with closing(sqlite3.connect(path)) as file:
            file.backup(database)
    assert not database.execute("PRAGMA foreign_key_check").fetchall()
    return database


def leaks(*places):
    """Return the real values that are anywhere in these files and folders."""
    paths = [path for place in map(Path, places) for path in (place, *place.rglob("*"))]
    raw = b"\n".join(bytes(p) + p.read_bytes() for p in paths if p.is_file()).lower()
    spellings = ((value, value.encode(), value.encode().hex().encode()) for value in REAL)
    return [value for value, plain, hex in spellings if plain.lower() in raw or hex in raw]
