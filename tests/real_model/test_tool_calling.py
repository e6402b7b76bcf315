"""A seeded part of benchmarks/real_agent.py: a real model's traces become a suite that gates it."""

import runpy


def test_right_trials_pass_and_a_wrong_write_fails(tool_calling_model, repository, project):
    benchmark = runpy.run_path(str(repository / "benchmarks" / "real_agent.py"))
    shop = benchmark["Shop"](project, tool_calling_model)
    assert "cancel_order(reason)" in shop.make_suite(benchmark["REQUESTS"][:1]).stderr

    _, trials = shop.run("base.json", "--repetitions", 2, seed=1000)
    right = [trial["status"] for trial in trials if benchmark["is_right"](trial["trace"])]
    assert right and set(right) == {"passed"}

    code, [trial] = shop.run("bad.json", "--agent", "model_shop:answer_with_wrong_tool", seed=3000)
    assert code == 1 and "different write" in trial["checks"][0]["reason"]
    assert not (project / "cancelled.txt").exists()
