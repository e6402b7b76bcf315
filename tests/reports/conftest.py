import pytest

from casewright import Report, Trace, Trial
from casewright.core import Call, CheckResult
from casewright.core.report import RunInfo, SuiteInfo
from casewright.core.trace import TraceTurn

STATUSES = {".": "passed", "F": "failed", "E": "error", "s": "skipped"}


def make_trials(case, strip, *, text="Hello", **fields):
    """One trial for each mark in `strip`, with `text` wherever a user or an agent can put some."""
    call = Call(name=text, args={text: text}, result=text, start_ms=0, end_ms=2)
    turn = TraceTurn(input=text, output=text, tool_calls=[call], latency_ms=250)
    return [
        Trial(
            **{
                "case": case,
                "case_hash": "h",
                "repetition": number,
                "status": (status := STATUSES[mark]),
                "output": text,
                "trace": Trace(turns=[turn]),
                "checks": []
                if status == "skipped"
                else [CheckResult(name="contains", status=status, reason=f"got {text}")],
            }
            | fields
        )
        for number, mark in enumerate(strip)
    ]


def make_report(*cases, name="shop", comparison=None, **run):
    return Report(
        suite=SuiteInfo(name=name, hash="0" * 64),
        run=RunInfo(**{"complete": True, "started_at": "2026-01-02T03:04:05Z"} | run),
        trials=[trial for trials in cases for trial in trials],
        comparison=comparison,
    )


@pytest.fixture(scope="session")
def trials():
    return make_trials


@pytest.fixture(scope="session")
def report_of():
    return make_report
