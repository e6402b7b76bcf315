"""The runner beside pydantic-evals: cost a case, concurrency, start-up and loading.

Each figure is the median of several fresh processes. Run it on an idle machine.
"""

import compileall
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

ROUNDS = 5
CASES = 10_000
CALLS, CALL_S, CONCURRENCY = 2_000, 0.1, 200

AGENTS = f"""
import time

def echo(text):
    return text

async def async_echo(text):
    return text

def sleep(text):
    time.sleep({CALL_S})
    return text

async def async_sleep(text):
    import asyncio
    await asyncio.sleep({CALL_S})
    return text
"""

# Imports and the building of cases are left out on both sides. Ours includes its workers, from
# their start to their exit, and the history that it writes.
MEASURE = """
import json, resource, sys, time
import agents

agent, cases, concurrency = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
{prepare}

def cpu():
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)

cpu_before, began = cpu(), time.perf_counter()
{run}
wall = time.perf_counter() - began
print(json.dumps({{
    "cpu": cpu() - cpu_before,
    "wall": wall,
    "after_start": wall - {start_up},
    "mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
}}))
"""
OURS = MEASURE.format(
    prepare="""
from casewright import RunStore, Suite, run_suite
suite = Suite(name="b", agent=f"agents:{agent}", concurrency=concurrency, isolation=sys.argv[4],
    cases=[{"id": str(n), "input": f"q{n}", "expect": {"equals": f"q{n}"}} for n in range(cases)])
ends = []
""",
    run="""
report = run_suite(suite, progress=lambda *_: ends.append(time.perf_counter()))
assert report.summary.passed == cases
assert RunStore().runs(limit=1)[0].counts == {"passed": cases}
""",
    # Start-up is over when the first call begins.
    start_up=f"(ends[0] - {CALL_S} - began)",
)
PEER = MEASURE.format(
    prepare="""
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import EqualsExpected
dataset = Dataset(name="b", evaluators=[EqualsExpected()],
    cases=[Case(name=str(n), inputs=f"q{n}", expected_output=f"q{n}") for n in range(cases)])
""",
    run="""
report = dataset.evaluate_sync(getattr(agents, agent), max_concurrency=concurrency, progress=False)
assert len(report.cases) == cases and report.averages().assertions == 1
""",
    start_up="0",
)
LOAD = """
import json, time
from casewright import load_suite
began = time.perf_counter()
assert len(load_suite("large.yaml").cases) == 10_000
print(json.dumps({"wall": time.perf_counter() - began}))
"""


def measure(code, *arguments):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    rounds = [json.loads(subprocess.check_output(command)) for _ in range(ROUNDS)]
    return {key: statistics.median(one[key] for one in rounds) for key in rounds[0]}


def wall_ms(*command):
    def once():
        began = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        return (time.perf_counter() - began) * 1000

    return statistics.median(once() for _ in range(ROUNDS * 2))


def write_suite(path, cases):
    with Path(path).open("w", encoding="utf-8") as file:
        file.write("name: b\nagent: agents:echo\nexpect: {no_error: true}\ncases:\n")
        for n in range(cases):
            file.write(
                f"  - id: case-{n}\n    title: The kettle of order {n}\n"
                f"    tags: [smoke, returns]\n    domain: billing\n"
                f"    input: The kettle in order B{n} leaks, and I would like my money back\n"
                f"    params: {{customer_id: '{n}'}}\n    expect:\n"
                f"      contains: [kettle, B{n}]\n      not_contains: [sorry, cannot]\n"
                f"      max_latency_ms: {1000 + n}\n"
            )


def main():
    compileall.compile_dir(Path(find_spec("casewright").origin).parent, quiet=2, force=False)
    has_peer = find_spec("pydantic_evals") is not None
    if not has_peer:
        print("pydantic-evals is not installed, so it is left out: pip install '.[bench]'")
    Path("agents.py").write_text(AGENTS)

    print(f"{CASES:,} no-op cases at concurrency 4")
    for label, code, *arguments in [
        ("casewright, workers, sync", OURS, "echo", CASES, 4, "worker"),
        ("casewright, workers, async", OURS, "async_echo", CASES, 4, "worker"),
        ("casewright, inline, sync", OURS, "echo", CASES, 4, "inline"),
        *[("pydantic-evals, sync", PEER, "echo", CASES, 4)] * has_peer,
        *[("pydantic-evals, async", PEER, "async_echo", CASES, 4)] * has_peer,
    ]:
        found = measure(code, *arguments)
        print(f"  {label:28}{found['cpu'] / CASES * 1e6:6.0f} us CPU a case{found['mb']:6.0f} MB")

    ideal = CALLS * CALL_S / CONCURRENCY
    print(f"{CALLS:,} calls of {CALL_S} s at concurrency {CONCURRENCY}; the ideal is {ideal:g} s")
    for label, code, *arguments in [
        ("casewright, workers, sync", OURS, "sleep", CALLS, CONCURRENCY, "worker"),
        ("casewright, workers, async", OURS, "async_sleep", CALLS, CONCURRENCY, "worker"),
        *[("pydantic-evals, sync", PEER, "sleep", CALLS, CONCURRENCY)] * has_peer,
        *[("pydantic-evals, async", PEER, "async_sleep", CALLS, CONCURRENCY)] * has_peer,
    ]:
        found = measure(code, *arguments)
        print(
            f"  {label:28}{found['after_start']:6.2f} s after start-up{found['wall']:6.2f} s in all"
        )

    command = Path(sys.executable).with_name("casewright")
    write_suite("small.yaml", 20)
    write_suite("large.yaml", CASES)
    print("Wall time")
    print(f"  {'casewright --help':40}{wall_ms(command, '--help'):6.0f} ms")
    print(f"  {'casewright run, 20 cases':40}{wall_ms(command, 'run', 'small.yaml'):6.0f} ms")
    if has_peer:
        importing = wall_ms(sys.executable, "-c", "import pydantic_evals")
        print(f"  {'import pydantic_evals':40}{importing:6.0f} ms")
    label = f"load {CASES:,} YAML cases ({Path('large.yaml').stat().st_size / 1e6:.1f} MB)"
    print(f"  {label:40}{measure(LOAD)['wall'] * 1000:6.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
