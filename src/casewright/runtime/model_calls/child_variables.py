"""The variables that keep another process from any model under `replay`, and tell if it asks one.

SDKs that read a base URL get one that refuses them. Clients with an address of their own get a
`ModelFilter` as their proxy. Node ignores proxies, so it loads `no_model.cjs`.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Mapping
from urllib.parse import urlsplit

from casewright.runtime.model_calls import request
from casewright.runtime.model_calls.decisions import ModelRefusal
from casewright.runtime.model_calls.endpoints import PROVIDER_HOST
from casewright.runtime.model_calls.keys import URL_VARIABLES
from casewright.runtime.model_calls.model_filter import ModelFilter

#: Hosts that serve nothing but models. In this process, their paths give them away.
_OTHER_HOSTS = (
    r"openrouter\.ai|api\.((groq|deepseek|cohere)\.com|together\.xyz"
    r"|(mistral|x|cohere|together|fireworks|cerebras|perplexity)\.ai)"
)
_SCHEMES = ("http", "https")
_NODE_SCRIPT = os.path.join(os.path.dirname(__file__), "no_model.cjs")
_NODE_OPTION = f"--require {json.dumps(_NODE_SCRIPT, ensure_ascii=False)}"


def start_filter(refuse: Callable[[], ModelRefusal], own: str = "") -> ModelFilter:
    """Start a filter that knows the providers' hosts, and those in this process's base URLs."""
    hosts = [rf"({PROVIDER_HOST.pattern}|{_OTHER_HOSTS}):\d+"]
    for name in URL_VARIABLES:
        if found := re.match(r"https://(?:[^/]*@)?([\w.-]+)(:\d+)?", os.environ.get(name, "")):
            hosts.append(found[1].lower().replace(".", r"\.") + (found[2] or ":443"))
    return ModelFilter(refuse, "|".join(hosts), _proxies_in(os.environ), own)


def filtered_variables(environ: Mapping[str, str], filter: ModelFilter) -> dict[str, str]:
    """Return a process's variables, with those that send its requests through `filter`."""
    if environ.get("http_proxy", "").endswith(filter.address):  # `Popen` may call `posix_spawn`.
        return dict(environ)
    # Azure has no default address, and a program may choose it just because one is set.
    names = (name for name in URL_VARIABLES if name in environ or "AZURE" not in name)
    variables = {**environ, **dict.fromkeys(names, f"{filter.refusing_url}/v1")}
    variables |= _for_node(environ.get("NODE_OPTIONS", ""), filter)
    proxies = _proxies_in(environ)
    if _can_stand_before(proxies, filter):
        for scheme in _SCHEMES:
            user, at, _ = urlsplit(proxies.get(scheme, "")).netloc.rpartition("@")
            variables |= _in_both_cases(f"{scheme}_proxy", f"http://{user}{at}{filter.address}")
        return variables | _in_both_cases("no_proxy", "")
    return variables | unproxied_loopback(environ)


def unproxied_loopback(environ: Mapping[str, str]) -> dict[str, str]:
    """Return the variables with which a process reaches 127.0.0.1 without the user's proxy."""
    if (direct := _proxies_in(environ).get("no")) == "*":
        return {}
    return _in_both_cases("no_proxy", f"{direct},127.0.0.1" if direct else "127.0.0.1")


def _can_stand_before(proxies: Mapping[str, str], filter: ModelFilter) -> bool:
    """Return whether the filter would send each request the way that it goes without it."""
    used = [proxies[scheme] for scheme in _SCHEMES if scheme in proxies]
    if not used:
        return not any(scheme in filter.proxies for scheme in _SCHEMES)
    has_ranges = "/" in proxies.get("no", "")  # Clients differ on what those mean.
    is_plain = all(proxy.startswith("http://") for proxy in used)
    return proxies == filter.proxies and is_plain and not has_ranges


def _proxies_in(environ: Mapping[str, str]) -> dict[str, str]:
    """Return the proxy of each scheme, and under `no` the hosts that need none."""

    def read(name: str) -> str | None:
        return environ.get(f"{name}_proxy") or environ.get(f"{name.upper()}_PROXY")

    found = {scheme: read(scheme) or read("all") for scheme in _SCHEMES}
    proxies = {k: v if "://" in v else f"http://{v}" for k, v in found.items() if v}
    return proxies | ({"no": direct} if (direct := read("no")) else {})


def _in_both_cases(name: str, value: str) -> dict[str, str]:
    return {name: value, name.upper(): value}


def _for_node(options: str, filter: ModelFilter) -> dict[str, str]:
    rules = {
        "refusingUrl": filter.refusing_url,
        "own": filter.own,
        "hosts": filter.hosts,
        "paths": f"{request.PROVIDER_PATH.pattern}|/v1/responses$",
        "commonPaths": request.COMMON_PATH.pattern,
        "promptKeys": request.PROMPT_KEYS,
    }
    if _NODE_OPTION not in options:
        options = f"{_NODE_OPTION} {options}".strip()
    return {"NODE_OPTIONS": options, "CASEWRIGHT_MODEL_RULES": json.dumps(rules)}
