import json

import pytest

from casewright import evaluate, load_suite


@pytest.fixture
def opened(write):
    """Load a file with this text, or with this data as JSON."""

    def opened(name, content):
        return load_suite(write(name, content if isinstance(content, str) else json.dumps(content)))

    return opened


@pytest.fixture
def verdict():
    """The status of a suite's first case, for a sample with these keys."""

    def verdict(suite, output="", **sample):
        samples = [{"case_id": suite.cases[0].id, "output": output, **sample}]
        return evaluate(suite, samples, run_history=False).trials[0].status

    return verdict
