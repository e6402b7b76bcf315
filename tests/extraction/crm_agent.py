"""An agent on the customers' database, which varies its look-ups and finds it by `CRM_URL`."""

import os
import random

import sqlalchemy as sql

import casewright

engine = sql.create_engine(os.environ["CRM_URL"])
ORDERS = "SELECT o.id FROM orders o JOIN customers c ON c.id = customer_id WHERE email = :email"


@casewright.tool(kind="read", inside=True)
def orders_of(email):
    with engine.connect() as database:
        return list(database.scalars(sql.text(ORDERS), {"email": email}))


@casewright.tool(kind="write", inside=True)
def issue_refund(order_id):
    refund = "INSERT INTO refunds (order_id, line, amount) VALUES (:id, 1, 3)"
    with engine.begin() as database:
        database.execute(sql.text(refund), {"id": order_id})
    return "paid"


def run(message, times=1):
    for _ in range(random.randint(1, 3)):
        [order] = orders_of(message.split()[-1])
    for _ in range(times):
        issue_refund(order)
    return f"{order} is refunded."


def twice(message):
    return run(message, times=2)
