"""How long the studio takes to answer, on a large suite that has been run.

Usage: python benchmarks/studio.py [CASES]

It starts the installed command and asks over HTTP. Wall time is what a person waits; the server's
CPU time is beside it, since a busy machine stretches only the first.
"""

import html
import json
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import httpx
from editing import CASE

from casewright import evaluate

COMMAND = Path(sys.executable).with_name("casewright")
PAGE_MS, SAVE_MS, TIMES = 200, 1500, 9


def cpu_ms(pid):
    # Linux keeps a CPU clock for each process, under this id.
    return time.clock_gettime((~pid << 3) | 2) * 1000


def measure(pid, label, work, target=None, times=TIMES, prepare=lambda number: number):
    walls, cpus = [], []
    for number in range(times):
        given = prepare(number)
        wall, cpu = time.perf_counter(), cpu_ms(pid)
        work(given).raise_for_status()
        walls.append((time.perf_counter() - wall) * 1000)
        cpus.append(cpu_ms(pid) - cpu)
    wall, cpu = statistics.median(walls), statistics.median(cpus)
    verdict = f"{'under' if wall < target else 'OVER'} {target}" if target else ""
    print(f"{label:30}{wall:8.0f}{max(walls):8.0f}{cpu:8.0f}   {verdict}", flush=True)
    return not target or wall < target


def form_of(page):
    """What a browser would post for the editor, near enough for these cases."""
    form = re.search(r'<form id="editor".*?</form>', page, re.S)[0]
    form = re.sub(r"<template.*?</template>", "", form, flags=re.S)
    inputs = re.findall(r'<input (?:type="\w+" )?name="([^"]+)" value="([^"]*)"([^>]*)>', form)
    ticks = re.findall(r'type="checkbox" name="([^"]+)"', form)
    pairs = [(name, text) for name, text, rest in inputs if name not in ticks or "checked" in rest]
    pairs += re.findall(r'<textarea name="([^"]+)"[^>]*>\n(.*?)</textarea>', form, re.S)
    return {name: html.unescape(text) for name, text in pairs}


def main(size):
    Path("big.yaml").write_text(
        "name: big\ncases:\n" + "".join(CASE.format(n=n) for n in range(size))
    )
    calls = [{"name": "find_customer"}, {"name": "get_bill"}]
    answers = (f"You used roaming {'data' * bool(n % 10)}" for n in range(size))
    samples = [
        {"case_id": f"case-{n}", "output": a, "tool_calls": calls} for n, a in enumerate(answers)
    ]
    evaluate("big.yaml", samples)
    command = [COMMAND, "studio", "--no-browser", "--port", "0"]
    server = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    try:
        address, client = (
            server.stdout.readline().strip(),
            httpx.Client(timeout=600, trust_env=False),
        )
        client.headers["Origin"] = origin = address.partition("/?")[0]
        client.base_url = origin + client.get(address).headers["location"]

        def get(path, **query):
            return client.get(path, params={"suite": "big.yaml"} | query)

        def case(number):
            return get("case", id=f"case-{size // 2 + number}")

        def edited(number):
            return form_of(case(number).text) | {"title": f"Edit {number}"}

        def save(form):
            return client.post("case/save?suite=big.yaml", data=form)

        def saved(number):
            save(edited(TIMES + number)).raise_for_status()

        print(f"{f'{size:,} cases, in ms':30}{'median':>8}{'worst':>8}{'CPU':>8}")
        pid = server.pid
        met = [
            measure(pid, "the first page, which loads", lambda _: get("suite"), times=1),
            measure(pid, "list", lambda n: get("suite", page=n + 1), PAGE_MS),
            measure(pid, "list of the failed", lambda _: get("suite", result="failed"), PAGE_MS),
            measure(pid, "search", lambda n: get("suite", q=f"bill B{n}1"), PAGE_MS),
            measure(pid, "case", case, PAGE_MS),
            measure(pid, "save", save, SAVE_MS, prepare=edited),
            measure(pid, "list, just after a save", lambda _: get("suite"), PAGE_MS, prepare=saved),
        ]
        base = json.loads(edited(0)["base"])
        assert (base["title"], len(base["expect"])) == ("Edit 0", 3), "the save was not a real one"
        return all(met)
    finally:
        server.send_signal(signal.SIGINT)
        server.wait()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        sys.exit(not main(int(sys.argv[1]) if sys.argv[1:] else 10_000))
