"""The runner beside its peers: cost a case, concurrency and start-up.

    python benchmarks/runner.py [PART...]

`command` is the CPU time that each further case adds to all the processes of `casewright run`, and
to a pydantic-evals script. Both read a file of the same format, call one async agent four at a
time, compare each reply with the expected one, and print a summary. Only ours stores its trials.
`library` leaves out start-up and loading, has more peers, and runs only if it is named.

Run it on an idle machine. A peer that is not installed is left out. Inspect has many dependencies,
so it may have an environment of its own.
"""

import argparse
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

import yaml

CASEWRIGHT = Path(sys.executable).with_name("casewright")
ROUNDS = 3
FEW = 100
CASES, INSPECT_CASES = 10_000, 2_000
CALLS, CALL_S, CONCURRENCY = 2_000, 0.1, 200

AGENTS = f"""
import time

def echo(text, params=None):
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

# agentic-evals wants an answer with a trace.
def echo_sample(text, *, case):
    return {{"output": text, "trace": {{}}}}

def sleep_sample(text, *, case):
    return {{"output": sleep(text), "trace": {{}}}}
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
PYDANTIC_EVALS = MEASURE.format(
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
AGENTIC_EVALS = MEASURE.format(
    prepare="""
from agentic_evals import PythonTarget, TestCase, TestSuite, run_live_suite
suite = TestSuite(name="b", version="1", cases=[
    TestCase(id=str(n), name=str(n), input=f"q{n}", expected_output=f"q{n}") for n in range(cases)])
timeout = {"timeout_seconds": 300} if sys.argv[4:] else {}
target = PythonTarget(callable_path=f"agents:{agent}_sample", **timeout)
""",
    run="""
report = run_live_suite(suite, target, max_workers=concurrency)
assert report.summary.passed_cases == cases
""",
    start_up="0",
)
INSPECT = MEASURE.format(
    prepare="""
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput
from inspect_ai.scorer import match
from inspect_ai.solver import solver

@solver
def call_agent():
    async def solve(state, generate):
        reply = await getattr(agents, agent)(state.input_text)
        state.output = ModelOutput.from_content("agent", reply)
        return state
    return solve

samples = [Sample(id=n + 1, input=f"q{n}", target=f"q{n}") for n in range(cases)]
task = Task(dataset=samples, solver=call_agent(), scorer=match("exact"))
""",
    run="""
[log] = eval(task, model="mockllm/model", display="none", max_samples=concurrency)
assert log.results.completed_samples == cases
assert log.results.scores[0].metrics["accuracy"].value == 1
""",
    start_up="0",
)
PYDANTIC_EVALS_SCRIPT = """
import sys
from pydantic_evals import Dataset
import agents
dataset = Dataset.from_file(sys.argv[1])
report = dataset.evaluate_sync(agents.async_echo, max_concurrency=4, progress=False)
print(averages := report.averages())
assert len(report.cases) == len(dataset.cases) and averages.assertions == 1
"""
LOAD = """
import json, time
from casewright import load_suite
began = time.perf_counter()
assert len(load_suite("large.yaml").cases) == 10_000
print(json.dumps({"wall": time.perf_counter() - began}))
"""


def measure(code, *arguments, python=sys.executable):
    return json.loads(subprocess.check_output([python, "-c", code, *map(str, arguments)]))


def cpu_s(*command):
    """Run a command, and return its CPU time with that of the processes that it started."""
    before = os.times()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4])


def is_installed(module, python=sys.executable):
    code = f"import importlib.util as u; raise SystemExit(not u.find_spec({module!r}))"
    if missing := subprocess.run([python, "-c", code]).returncode:
        print(f"{module} is not installed, so it is left out: pip install '.[bench]'")
    return not missing


def wall_ms(*command):
    def once():
        began = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        return (time.perf_counter() - began) * 1000

    return statistics.median(once() for _ in range(ROUNDS))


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


def cost_a_case(label, code, agent, *more, cases=CASES, **how):
    found = measure(code, agent, cases, 4, *more, **how)
    print(f"  {label:32}{found['cpu'] / cases * 1e6:6.0f} us CPU a case{found['mb']:6.0f} MB")


def concurrent_calls(label, code, agent, *more, **how):
    found = measure(code, agent, CALLS, CONCURRENCY, *more, **how)
    print(f"  {label:32}{found['after_start']:6.2f} s after start-up{found['wall']:6.2f} s in all")


def write_twin_suites(cases, suffix):
    """Write the same cases as `ours-N.suffix` and `theirs-N.suffix`."""
    texts = {f"case-{n}": f"question {n}" for n in range(cases)}
    ours = [{"id": id, "input": text, "expect": {"equals": text}} for id, text in texts.items()]
    theirs = [{"name": id, "inputs": text, "expected_output": text} for id, text in texts.items()]
    for side, data in (
        ("ours", {"name": "b", "agent": "agents:async_echo", "cases": ours}),
        ("theirs", {"name": "b", "evaluators": ["EqualsExpected"], "cases": theirs}),
    ):
        text = json.dumps(data) if suffix == "json" else yaml.dump(data, Dumper=yaml.CSafeDumper)
        Path(f"{side}-{cases}.{suffix}").write_text(text)


def whole_command(_):
    commands = {"ours": [CASEWRIGHT, "run"]}
    if is_installed("pydantic_evals"):
        commands["theirs"] = [sys.executable, "-c", PYDANTIC_EVALS_SCRIPT]
    print(f"CPU time of each further case, from {FEW} to {FEW + CASES:,}; the target is 1.0 times")
    for suffix, rounds in (("json", ROUNDS), ("yaml", 1)):
        write_twin_suites(FEW, suffix)
        write_twin_suites(FEW + CASES, suffix)
        added = {side: [] for side in commands}
        for _ in range(rounds):
            for side, command in commands.items():
                few, many = (cpu_s(*command, f"{side}-{n}.{suffix}") for n in (FEW, FEW + CASES))
                added[side].append((many - few) / CASES * 1e6)
        ours, *theirs = map(statistics.median, added.values())
        against = "".join(f", pydantic-evals {us:.0f} us: {ours / us:.2f} times" for us in theirs)
        print(f"  {suffix}: casewright {ours:.0f} us{against}", flush=True)


def library(inspect_python):
    print(f"{CASES:,} no-op cases at concurrency 4, built in Python")
    cost_a_case("casewright, workers, sync", OURS, "echo", "worker")
    cost_a_case("casewright, workers, async", OURS, "async_echo", "worker")
    cost_a_case("casewright, inline, sync", OURS, "echo", "inline")
    if is_installed("pydantic_evals"):
        cost_a_case("pydantic-evals, sync", PYDANTIC_EVALS, "echo")
        cost_a_case("pydantic-evals, async", PYDANTIC_EVALS, "async_echo")
    if is_installed("agentic_evals"):
        cost_a_case("agentic-evals, sync", AGENTIC_EVALS, "echo")
        cost_a_case("agentic-evals, with a timeout", AGENTIC_EVALS, "echo", "timeout")
    if is_installed("inspect_ai", inspect_python):
        label = f"Inspect, async, {INSPECT_CASES:,} cases"
        cost_a_case(label, INSPECT, "async_echo", cases=INSPECT_CASES, python=inspect_python)
        concurrent_calls(f"Inspect, {CALLS:,} calls", INSPECT, "async_sleep", python=inspect_python)


def concurrency(_):
    ideal = CALLS * CALL_S / CONCURRENCY
    print(f"{CALLS:,} calls of {CALL_S} s at concurrency {CONCURRENCY}; the ideal is {ideal:g} s")
    concurrent_calls("casewright, workers, sync", OURS, "sleep", "worker")
    concurrent_calls("casewright, workers, async", OURS, "async_sleep", "worker")
    if is_installed("pydantic_evals"):
        concurrent_calls("pydantic-evals, sync", PYDANTIC_EVALS, "sleep")
        concurrent_calls("pydantic-evals, async", PYDANTIC_EVALS, "async_sleep")
    if is_installed("agentic_evals"):
        concurrent_calls("agentic-evals, sync", AGENTIC_EVALS, "sleep")


def start_up(_):
    write_suite("small.yaml", 20)
    write_suite("large.yaml", CASES)
    print("Wall time")
    print(f"  {'casewright --help':40}{wall_ms(CASEWRIGHT, '--help'):6.0f} ms")
    print(f"  {'casewright run, 20 cases':40}{wall_ms(CASEWRIGHT, 'run', 'small.yaml'):6.0f} ms")
    if is_installed("pydantic_evals"):
        importing = wall_ms(sys.executable, "-c", "import pydantic_evals")
        print(f"  {'import pydantic_evals':40}{importing:6.0f} ms")
    label = f"load {CASES:,} YAML cases ({Path('large.yaml').stat().st_size / 1e6:.1f} MB)"
    print(f"  {label:40}{measure(LOAD)['wall'] * 1000:6.0f} ms")


PARTS = {
    "command": whole_command,
    "concurrency": concurrency,
    "start-up": start_up,
    "library": library,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--inspect-python", type=os.path.abspath, default=sys.executable)
    options = parser.parse_args()
    if unknown := set(options.parts).difference(PARTS):
        parser.error(f"there is no part {min(unknown)!r}")
    compileall.compile_dir(Path(find_spec("casewright").origin).parent, quiet=2, force=False)
    os.environ["AGENTICLENS_DISABLE_LIVE_PRICING"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("agents.py").write_text(AGENTS)
        for part in options.parts or ["command", "concurrency", "start-up"]:
            PARTS[part](options.inspect_python)
