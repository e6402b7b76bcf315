import json
import os
import signal
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import accumulate, pairwise
from pathlib import Path

import pytest
from model_server import ModelServer

from casewright import CasewrightError, RunStore, evaluate, gate, load_report, run_suite
from casewright.core import Snapshot, SnapshotRef
from casewright.storage.snapshots import SnapshotFolder

CHECKS = """
import os
import casewright

@casewright.check
def polite(trace, *, value: bool):
    if trace.output == "crash":
        os._exit(3)
    with open("scored-by", "a") as log:
        log.write(f"{os.getppid()}\\n")
    return casewright.Verdict("please" in trace.output, "it looked for a please")
"""


def held():
    """The agent's process and its Dask worker's, for each trial that is being held."""
    return [tuple(map(int, path.name.split("-")[1:])) for path in Path().glob("held-*")]


def is_alive(pid):
    import psutil

    try:
        return psutil.Process(pid).status() != "zombie"
    except psutil.NoSuchProcess:
        return False


def test_every_kind_of_ending_is_judged_as_it_is_locally(cluster, suite, verdicts, calls):
    talk = {"turns": [{"input": "one"}, {"input": "two", "expect": {"contains": "three"}}]}
    cases = "hi", "raise", "crash", "hang", talk, {"input": "off", "disabled": True}, "é ✓"
    path = suite(*cases, timeout_s=3, repetitions=2)
    remote = run_suite(path, cluster=cluster.address)
    assert {parent for _, _, parent, _ in calls()} == {w.pid for w in cluster.workers[-2:]}
    assert verdicts(remote) == verdicts(run_suite(path))
    assert remote.trials_of("c3")[0].reason == "the agent timed out after 3 s"
    assert "ValueError: no good" in remote.trials_of("c1")[0].log
    assert verdicts(RunStore().report(remote.run.id)) == verdicts(remote)
    assert (remote.summary.passed, gate(remote).exit_code) == (4, 1)
    assert "fetch_news" not in (cluster.folder / "log").read_text()


def test_snapshots_are_recorded_and_replayed(cluster, suite):
    path = suite("bill ana", expect={"tools": ["bill"], "contains": "42"})
    assert run_suite(path, cluster=cluster.address, tools="record").exit_code == 0
    assert run_suite(path, cluster=cluster.address, tools="replay").exit_code == 0
    assert Path("tool-calls").read_text() == "called\n"


def test_a_regression_gets_its_extra_trials(cluster, suite, write):
    path = suite("a", "b", "c")
    old = run_suite(path, repetitions=5)
    write("worse.py", "def run(text):\n    return 'no' if text == 'b' else 'said'")
    new = run_suite(path, agent="worse:run", baseline=old, cluster=cluster.address)
    assert (new.comparison.verdict, new.exit_code) == ("regressed", 1)
    assert any(trial.extra for trial in new.trials)


def test_a_simulated_user_talks_to_a_remote_agent(cluster, suite):
    pytest.importorskip("pydantic_ai")
    user = {"persona": "A broker", "goal": "Get a quote", "max_turns": 3}
    with ModelServer(json.dumps({"reasoning": "why", "message": "More", "stop": False})) as model:
        simulator = {"model": "scripted", "base_url": model.openai_url}
        cases = [{"input": "Hi", "simulate": user}] * 4
        path = suite(*cases, simulator=simulator, workers=1)
        report = run_suite(path, cluster=cluster.address, requests_per_minute=6000)
    assert len(model.requests) == 8
    for trial in report.trials:
        assert trial.trace.replies == ["You said Hi", "You said More", "You said More"]
        assert (trial.status, trial.trace.simulation.ended) == ("passed", "max_turns")


def test_concurrency_is_for_the_whole_cluster(cluster, suite, calls):
    run_suite(suite(*["sleep 0.3"] * 12), cluster=cluster.address, concurrency=3)
    changes = sorted(pair for began, ended, *_ in calls() for pair in ((began, 1), (ended, -1)))
    assert 2 <= max(accumulate(change for _, change in changes)) <= 3
    assert len({parent for _, _, parent, _ in calls()}) == 2


def test_the_rate_limit_is_for_the_whole_cluster(cluster, suite, calls):
    path = suite(*[{"turns": [{"input": "a"}, {"input": "b"}]}] * 4)
    assert run_suite(path, cluster=cluster.address, requests_per_minute=200).exit_code == 0
    gaps = [later[0] - earlier[0] for earlier, later in pairwise(calls())]
    assert len(gaps) == 7 and sum(gaps) > 6 * 0.3


def replayed(text):
    snapshot = SnapshotRef.of(Snapshot(calls=[]))
    SnapshotFolder(Path()).put(snapshot)
    return {"input": text, "snapshot": snapshot.hash}


def test_a_lost_trial_on_real_tools_is_cleaned_up_and_not_played_again(
    doomed_cluster, suite, start, until, write
):
    write("hooks.py", "def tidy():\n    open('tidied', 'a').write('x')\n")
    path = suite("hold", teardown="hooks:tidy")
    client = start("run", path, "--cluster", doomed_cluster.address, "--json")
    until(held)
    doomed_cluster.workers[-1].kill()
    doomed_cluster.add_workers(1)
    (trial,) = json.loads(client.communicate(timeout=120)[0])["trials"]
    assert (client.returncode, trial["status"]) == (3, "error")
    assert "real tools may have run" in trial["reason"]
    assert len(held()) == 1 and Path("tidied").read_text() == "x"


def test_a_killed_workers_trials_run_again(cluster, suite, start, until, verdicts, calls):
    path = suite(*map(replayed, ["first", *(f"hold {n}" for n in range(7)), "raise"]))
    client = start("run", path, "--cluster", cluster.address, "--name", "remote")
    until(lambda: len(held()) == 4)
    victim = cluster.workers[-1]
    victim.kill()
    orphans = [agent for agent, parent in held() if parent == victim.pid]
    until(lambda: orphans and not any(map(is_alive, orphans)))
    cluster.add_workers(1)
    Path("go").touch()
    assert "a Dask worker was lost" in client.communicate(timeout=120)[1]
    assert client.returncode == 1
    assert len(calls()) == 8
    assert verdicts(RunStore().report("remote")) == verdicts(run_suite(path))


def test_a_killed_client_resumes(cluster, suite, start, cli, until, verdicts, calls):
    path = suite("a", "b", "c", "hold 1", "hold 2", "d", concurrency=2)
    client = start("run", path, "--cluster", cluster.address, "--name", "long", "--save", "r.json")
    until(lambda: len(held()) == 2 and RunStore().find("long").counts == {"passed": 3})
    client.kill()
    assert gate("r.json").exit_code == 1
    # Nothing tells the workers, which give up on a client that has gone quiet.
    until(lambda: not any(is_alive(agent) for agent, _ in held()))
    Path("go").touch()
    cli("run", path, "--cluster", cluster.address, "--resume", "--save", "r.json")
    assert sorted(text for *_, text in calls()) == ["a", "b", "c", "d", "hold 1", "hold 2"]
    assert len(RunStore().runs()) == 1
    assert verdicts(load_report("r.json")) == verdicts(run_suite(path))


@pytest.mark.parametrize("is_local", [False, True])
def test_ctrl_c_ends_the_agents_on_the_workers(cluster, suite, start, until, is_local):
    def hear_ctrl_c():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    command = "run", suite("hold"), "--cluster", "local" if is_local else cluster.address
    client = start(*command, preexec_fn=hear_ctrl_c, start_new_session=True)
    ((agent, _),) = until(held)
    os.killpg(client.pid, signal.SIGINT)
    shown, errors = client.communicate(timeout=60)
    assert (client.returncode, errors) == (130, "") and "--resume" in shown
    until(lambda: not is_alive(agent))


def test_a_lost_scheduler_leaves_a_run_to_resume(doomed_cluster, suite, start, cli, until):
    path = suite("a", replayed("hold"), concurrency=1)
    client = start("run", path, "--cluster", doomed_cluster.address)
    until(held)
    doomed_cluster.scheduler.kill()
    errors = client.communicate(timeout=120)[1]
    assert client.returncode == 2
    assert "lost the Dask scheduler" in errors and "Traceback" not in errors
    Path("go").touch()
    assert "2 passed" in cli("run", path, "--resume").stdout


def test_evaluate_runs_the_suites_own_checks_on_the_workers(cluster, suite, write, verdicts):
    write("manners.py", CHECKS)
    path = suite("a", "b", "c", "d", imports=["manners"], expect={"polite": True})
    said = [("c0", "yes please"), ("c0", "no"), ("c1", "please")]
    samples = [{"case_id": id, "output": output} for id, output in said]
    remote = evaluate(path, samples, cluster=cluster.address)
    scorers = set(map(int, Path("scored-by").read_text().split()))
    assert scorers and scorers <= {worker.pid for worker in cluster.workers}
    assert remote.trials == evaluate(path, samples).trials
    assert [t.status for t in remote.trials] == ["passed", "failed", "passed", "error", "error"]
    crashed = evaluate(path, [{"case_id": "c0", "output": "crash"}], cluster=cluster.address)
    assert crashed.trials[0].status == "error"
    assert "a check ended its process with exit code 3" in crashed.trials[0].reason


def test_an_agent_that_cannot_be_imported_names_the_worker(cluster, suite):
    with pytest.raises(CasewrightError, match=r"Dask worker tcp://127.*no module 'absent'"):
        run_suite(suite("a", agent="absent:run"), cluster=cluster.address)
    assert RunStore().runs() == []


def test_a_local_cluster_listens_on_loopback_alone_and_is_gone_after(suite, start, until):
    pytest.importorskip("distributed")
    import psutil

    client = start("run", suite("hold 1", "hold 2"), "--cluster", "local")
    until(lambda: len(held()) == 2 or client.poll() is not None)
    family = [psutil.Process(client.pid), *psutil.Process(client.pid).children(recursive=True)]
    ends = [end for p in family for c in p.net_connections() for end in (c.laddr, c.raddr) if end]
    assert {end.ip for end in ends} == {"127.0.0.1"}
    assert len({parent for _, parent in held()} - {client.pid}) == 2
    Path("go").touch()
    assert client.communicate(timeout=120)[1] == ""
    assert client.returncode == 0
    until(lambda: not any(is_alive(process.pid) for process in family))


def test_what_cannot_run_on_a_cluster_is_refused(suite, monkeypatch):
    pytest.importorskip("distributed")
    path = suite("a")
    monkeypatch.setattr("casewright.runner.pools.cluster.connection._CONNECT_TIMEOUT_S", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        refusals = {
            "cannot reach a Dask scheduler": {"cluster": f"127.0.0.1:{deaf.getsockname()[1]}"},
            "needs an address": {"cluster": ""},
            "inline agent cannot": {"cluster": "local", "isolation": "inline"},
            "cannot import this agent": {"cluster": "local", "agent": lambda text: text},
        }
        for message, options in refusals.items():
            with pytest.raises(CasewrightError, match=message):
                run_suite(path, **options)
    monkeypatch.delitem(sys.modules, "casewright.runner.pools.cluster.connection")
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(CasewrightError, match=r"pip install '\.\[cluster\]'"):
        run_suite(path, cluster="local")


def test_a_trial_that_kills_every_worker_is_an_error(doomed_cluster, suite, start, until):
    client = start("run", suite(replayed("hold")), "--cluster", doomed_cluster.address, "--json")
    for loss in (1, 2, 3):
        until(lambda loss=loss: len(held()) == loss)
        os.kill(doomed_cluster.workers[-1].pid, signal.SIGKILL)
        doomed_cluster.add_workers(int(loss < 3))
    (trial,) = json.loads(client.communicate(timeout=120)[0])["trials"]
    assert (client.returncode, trial["status"]) == (3, "error")
    assert "lost, 3 times" in trial["reason"]


LATE_CHECK = """
import httpx, casewright

@casewright.check
def refunds_late(trace, *, value: bool):
    call = {"name": "refund", "kind": "write", "args": {}}
    return httpx.post(f"{open('gateway').read()}/calls", json=call).status_code == 403
"""


def test_a_call_to_the_gateway_when_no_trial_runs_undoes_the_pass(cluster, suite, write):
    class Agent(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers.get("content-length", 0)))
            Path("gateway").write_text(self.headers.get("x-casewright-gateway", ""))
            self.send_response(200)
            self.send_header("x-casewright", "gateway")
            self.end_headers()
            self.wfile.write(b'{"output": "said"}')

        do_OPTIONS = do_POST

    write("late_check.py", LATE_CHECK)
    with HTTPServer(("127.0.0.1", 0), Agent) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        agent = {"url": f"http://127.0.0.1:{server.server_port}/", "gateway": {}}
        path = suite("hi", agent=agent, imports=["late_check"], expect={"refunds_late": True})
        [trial] = run_suite(path, cluster=cluster.address).trials
        server.shutdown()
    assert trial.status == "error" and "called refund after the trial had" in trial.reason
