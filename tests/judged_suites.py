"""Small suites for a scripted judge."""

from casewright import Case, Suite

PASS = {"reason": "Fine.", "pass": True}
#: With the scripted 100 tokens in and 20 out, a call costs 12 cents.
PRICE = {"input": 1000, "output": 1000}


def echo(text):
    return text


def suite_of(server, cases=1, **settings):
    made = [Case(id=f"c{n}", input=f"say {n}", expect={"answer": "it"}) for n in range(cases)]
    return Suite(**{"name": "s", "agent": echo, "judge": server.spec, "cases": made} | settings)


def statuses(report):
    return [trial.status for trial in report.trials]


def asks_about(body, *numbers):
    return any(f"say {n}" in body["messages"][-1]["content"] for n in numbers)
