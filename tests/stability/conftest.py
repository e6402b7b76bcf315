import pytest
from stability import varying_shop

from casewright.runtime.intercept.declarations import declared_kinds, declared_tools
from casewright.runtime.intercept.decorator import decorated_tools


@pytest.fixture(autouse=True)
def shop_tools(monkeypatch):
    """Declare the shop's tools for one test, since other tests use the same names."""
    registries = declared_kinds, declared_tools, decorated_tools
    saved = [registry.copy() for registry in registries]
    for registry in registries:
        registry.clear()
    for name, tool in varying_shop.marked_tools().items():
        monkeypatch.setattr(varying_shop, name, tool)
    yield
    for registry, content in zip(registries, saved, strict=True):
        registry.clear()
        registry.update(content)
