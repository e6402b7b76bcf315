import sqlite3
from contextlib import closing, suppress

import casewright


@casewright.tool(kind="write", inside=True)
def pay(order):
    with closing(sqlite3.connect(casewright.data("till"))) as db, db:
        db.execute("INSERT INTO payments (order_id) VALUES (?)", [order])
        db.execute("UPDATE orders SET status = 'paid' WHERE id = ?", [order])


@casewright.tool(kind="write")
def mail(order):
    return "sent" if casewright.ask_approval("mail", otherwise=bool) else "not approved"


def run(order):
    if order == "mail":
        return mail(order)
    if casewright.ask_approval("pay", {"order": order}, otherwise=bool):
        with suppress(TimeoutError):
            pay(order)
    return "Bye."
