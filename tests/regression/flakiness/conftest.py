import pytest

from casewright.cli.main import dispatch


@pytest.fixture
def command(capsys):
    """Run a command in this process, require its exit code, and give what it printed."""

    def command(*arguments, code=0):
        capsys.readouterr()
        result = dispatch(list(arguments))
        printed = capsys.readouterr()
        assert result == code, printed.out + printed.err
        return printed

    return command
