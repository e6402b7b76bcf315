"""The base of results that are false on failure, so that `assert run_suite(...)` can fail."""

from __future__ import annotations


class TrueOnSuccess:
    """A result that is true only if its command would exit 0. Test for one with `is None`."""

    @property
    def exit_code(self) -> int:
        raise NotImplementedError

    def __bool__(self) -> bool:
        return self.exit_code == 0
