"""A large import uses every core, and gives what one core would."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path
from random import Random

import pytest

from casewright.core import digest
from casewright.errors import CasewrightError
from casewright.ingest import forking
from casewright.ingest.add_cases import Destination
from casewright.ingest.convert_files import suite_from_traces
from casewright.ingest.forking import forked_map
from casewright.traces.sampling import spread_sample

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")

ITEMS = range(100)


@pytest.fixture
def forks(monkeypatch):
    """Three cores, and the ids of the processes that were forked."""
    started, fork = [], os.fork
    monkeypatch.setattr(forking, "usable_cores", lambda: 3)
    monkeypatch.setattr(os, "fork", lambda: started.append(fork()) or started[-1])
    return started


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_results_come_in_order_from_every_worker(forks):
    results = list(forked_map(lambda n: (n, os.getpid()), ITEMS))
    assert [n for n, _ in results] == list(ITEMS)
    assert {pid for _, pid in results} == {os.getpid(), *forks}
    assert len(forks) == 3
    assert not any(map(is_running, forks))


def test_an_error_is_raised_at_its_own_item_and_stops_the_workers(forks):
    def work(n):
        if n in (50, 54):
            raise CasewrightError(f"item {n}")
        return n

    results = []
    with pytest.raises(CasewrightError, match="item 50"):
        results.extend(forked_map(work, ITEMS))
    assert results == list(range(50))
    assert not any(map(is_running, forks))


def test_the_work_of_a_killed_worker_is_not_lost(forks):
    parent = os.getpid()

    def work(n):
        if n == 50 and os.getpid() != parent:
            os.kill(os.getpid(), signal.SIGKILL)
        return n

    assert list(forked_map(work, ITEMS)) == list(ITEMS)


def test_the_work_is_done_when_no_process_can_be_started(forks, monkeypatch):
    def refuse():
        raise BlockingIOError

    monkeypatch.setattr(os, "fork", refuse)
    assert list(forked_map(str, ITEMS)) == list(map(str, ITEMS))


def test_a_program_with_threads_is_not_forked():
    pids = set()
    thread = threading.Thread(target=lambda: pids.update(forked_map(lambda _: os.getpid(), ITEMS)))
    thread.start()
    thread.join()
    assert pids == {os.getpid()}


@pytest.mark.parametrize("how", ["ctrl-c", "kill"])
def test_workers_end_quietly_with_their_parent(how):
    program = (
        "import os, time\n"
        "from casewright.ingest import forking\n"
        "forking.usable_cores = lambda: 2\n"
        "try:\n"
        "    for pid in forking.forked_map(lambda _: time.sleep(.05) or os.getpid(), range(999)):\n"
        "        print(pid, flush=True)\n"
        "except KeyboardInterrupt:\n"
        "    pass\n"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        [sys.executable, "-c", program], start_new_session=True, **pipes
    ) as child:
        pids = {int(child.stdout.readline()) for _ in range(20)}
        if how == "kill":
            child.kill()
        else:
            os.killpg(child.pid, signal.SIGINT)
        assert child.communicate(timeout=30)[1] == b""
    deadline = time.monotonic() + 10
    while any(map(is_running, pids)) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert len(pids) == 3
    assert not any(map(is_running, pids))


def chat(number, answered=True):
    email = f"ana.silva{number}@posteo.de"
    function = {"name": "find_order", "arguments": json.dumps({"email": email})}
    result = json.dumps({"first_name": "Ana", "email": email, "order": f"B{number:05}"})
    messages = [
        {"role": "user", "content": f"I am Ana, {email}. Where is my order?"},
        {"role": "assistant", "tool_calls": [{"id": "1", "function": function}]},
        {"role": "tool", "tool_call_id": "1", "content": result},
        {"role": "assistant", "content": f"Ana, B{number:05} comes on May {number % 28 + 1}."},
    ]
    # Every ninth has no answer and gives no case, and every seventh may still go on.
    end = 1 if number % 9 == 0 else 3 if number % 7 == 0 and not answered else 4
    return json.dumps({"id": f"run-{number}", "messages": messages[:end]})


def test_an_import_writes_the_same_files_on_any_number_of_cores(forks, monkeypatch, tmp_path):
    monkeypatch.setenv("CASEWRIGHT_MASK_KEY", "one key")
    monkeypatch.delenv("CASEWRIGHT_HOME", raising=False)
    monkeypatch.setattr("casewright.ingest.add_cases.MOST_KEPT", 30)
    monkeypatch.setattr(forking, "_FEWEST_EACH", 8)
    first, later = tmp_path / "first.jsonl", tmp_path / "later.jsonl"
    first.write_text("\n".join(chat(n, answered=False) for n in range(45)))
    later.write_text("\n".join(map(chat, range(20, 60))))

    def imported(cores):
        (folder := tmp_path / str(cores)).mkdir()
        monkeypatch.chdir(folder)
        monkeypatch.setattr(forking, "usable_cores", lambda: cores)
        results = [
            suite_from_traces(first, Destination(save="suite.yaml")).to_data(),
            suite_from_traces(later, Destination(into="suite.yaml")).to_data(),
        ]
        return results, {p: p.read_bytes() for p in Path().rglob("*") if p.is_file()}

    results, files = imported(1)
    assert not forks
    assert imported(3) == (results, files)
    assert len(forks) == 9
    assert all(result["added"] and result["skipped"] for result in results)
    assert b"ana.silva1@" in files[Path(".casewright/lookalikes.jsonl")]
    assert not any(
        b"silva" in text for path, text in files.items() if "lookalikes" not in path.name
    )


def test_a_sample_is_as_if_every_conversation_had_been_tried_first():
    chance = Random(0)
    for seed in range(100):
        paths = [(f"run-{n}", chance.choice("aaaabbc")) for n in range(20)]
        usable = {n for n in range(20) if chance.random() < 0.7}
        taken, turn = Counter(), {}
        for n in sorted(usable, key=lambda n: digest([seed, paths[n][0]])):
            taken[paths[n][1]] += 1
            turn[n] = taken[paths[n][1]]
        expected = set(sorted(turn, key=turn.get)[: seed % 20])
        assert spread_sample(paths, seed % 20, seed, usable.__contains__) == expected
