"""Size and CPU time of each output for a large run, and how the HTML does in Chromium.

    python benchmarks/outputs.py [--cases 2000] [--repetitions 3]

Each trial has two turns and four tool calls, and one case in ten fails. Masking is not included.
"""

from __future__ import annotations

import argparse
import shutil
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from casewright import Report, Trace, Trial
from casewright.core import Call, CheckResult
from casewright.core.report import RunInfo, SuiteInfo
from casewright.core.trace import TraceTurn
from casewright.reports.html import html_page
from casewright.reports.junit import junit_xml
from casewright.reports.markdown import markdown

SEARCH = """async (words) => {
  const box = document.querySelector("input");
  box.value = words;
  box.dispatchEvent(new Event("input", {bubbles: true}));
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
}"""


def trial(number: int, repetition: int) -> Trial:
    status = "passed" if number % 10 else "failed"
    result = {"order": number, "status": "delivered", "items": ["kettle", "toaster"]}
    calls = [
        Call(name=name, args={"order": number}, result=result, start_ms=start, end_ms=start + 40)
        for name, start in (("find_order", 0), ("start_return", 50))
    ]
    reply = f"Order {number} was delivered, and its return label is on its way to you. " * 3
    turn = TraceTurn(input=f"Order {number} leaks", output=reply, tool_calls=calls, latency_ms=900)
    return Trial(
        case=f"case-{number}",
        case_hash="h",
        repetition=repetition,
        status=status,
        output=reply,
        tags=[f"tag-{number % 7}"],
        checks=[CheckResult(name="tools", status=status, score=1, reason="called find_order")],
        trace=Trace(turns=[turn, turn]),
    )


def in_chromium(page: str, program: str) -> None:
    quiet = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        (path := Path(folder, "report.html")).write_text(page, encoding="utf-8")
        tab = driver.chromium.launch(executable_path=program, args=quiet).new_page()
        meter = tab.context.new_cdp_session(tab)
        meter.send("Performance.enable", {"timeDomain": "threadTicks"})

        def cpu() -> float:
            metrics = meter.send("Performance.getMetrics")["metrics"]
            return next(m["value"] for m in metrics if m["name"] == "TaskDuration")

        tab.goto(path.as_uri(), timeout=120_000)
        print(f"{'opening':<22}{cpu():6.2f} s of CPU")
        for words in ("case-17", "case-171", ""):
            before = cpu()
            tab.evaluate(SEARCH, words)
            print(f"{f'search for {words!r}':<22}{cpu() - before:6.2f} s of CPU")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=2000)
    parser.add_argument("--repetitions", type=int, default=3)
    options = parser.parse_args()
    trials = [trial(n, r) for n in range(options.cases) for r in range(options.repetitions)]
    report = Report(suite=SuiteInfo(name="s", hash="h"), run=RunInfo(complete=True), trials=trials)
    started = time.process_time()
    assert report.summary.trials == len(trials)
    print(f"{'summarise':<22}{time.process_time() - started:6.2f} s of CPU")
    for view in (junit_xml, markdown, html_page):
        started = time.process_time()
        text = view(report)
        took = time.process_time() - started
        print(f"{view.__name__:<22}{took:6.2f} s of CPU, {len(text.encode()) / 1e6:.2f} MB")
    if program := shutil.which("chromium"):
        in_chromium(text, program)


if __name__ == "__main__":
    main()
