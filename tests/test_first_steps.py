"""What a newcomer reads first: the help, and the install lines."""

import re

import pytest

from casewright.cli.main import JOBS, SUITE_JOBS, dispatch


@pytest.mark.parametrize(("words", "jobs"), [([], JOBS), (["suite"], SUITE_JOBS)])
def test_help_lists_each_command_once_under_its_job(words, jobs, capsys):
    assert dispatch([*words, "--help"]) == 0
    sections = dict(re.findall(r"(?m)^(\w.*):\n((?:  .*\n)+)", capsys.readouterr().out))
    listed = {job: re.findall(r"(?m)^  (\S+)", sections[job]) for job in jobs}
    assert listed == {job: list(table) for job, table in jobs.items()}
    names = [name for table in listed.values() for name in table]
    assert len(names) == len(set(names))


def test_nothing_says_to_install_by_name_from_pypi(repository):
    by_name = re.compile(
        r"casewright\[[^\]]*\](?! @)|(pipx? install|uv add|uvx) ['\"]?casewright(?! @)"
    )
    patterns = "README.md", "docs/**/*.md", "examples/ci/*", "src/**/*.py", "src/**/*.html"
    paths = (path for pattern in patterns for path in repository.glob(pattern))
    assert [path for path in paths if by_name.search(path.read_text(encoding="utf-8"))] == []
