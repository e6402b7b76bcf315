"""A program written against a release keeps working in every later one."""

import runpy

import pytest


@pytest.fixture
def surface(repository):
    script = runpy.run_path(str(repository / "scripts/surface.py"))
    return script["pinned"](), script["entries"]()


def test_nothing_public_is_gone_or_has_moved(surface):
    pinned, current = surface
    assert sorted(pinned - current) == []


def test_nothing_becomes_public_by_accident(surface):
    pinned, current = surface
    assert sorted(current - pinned) == [], "if it is meant to stay for good, run scripts/surface.py"
