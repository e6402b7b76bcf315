"""How a suite names the models that judge its agent and play its users, and what they used."""

from __future__ import annotations

from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, Discriminator, Field, Tag

from casewright.core.base import Model, Name
from casewright.limits import MAX_TIMEOUT_S

_LOCAL = "local"


def _require_address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("must be an address like http://localhost:8080/v1")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError("cannot hold a password or a query; name a key with `api_key_env`")
    return url


def _require_variable(name: str) -> str:
    if not (name.isascii() and name.isidentifier() and name.isupper()):
        raise ValueError("must be the name of an environment variable, in capitals, and not a key")
    return name


class Price(Model):
    """US dollars for a million tokens."""

    input: float = Field(ge=0, strict=True)
    output: float = Field(ge=0, strict=True)


class ModelSpec(Model):
    """A model with settings. `provider:name` alone is short for `{model: provider:name}`."""

    model: Name
    base_url: Annotated[Name, AfterValidator(_require_address)] | None = Field(
        None, description="Where the model is served. With no provider, it is OpenAI-compatible."
    )
    api_key_env: Annotated[Name, AfterValidator(_require_variable)] | None = Field(
        None, description="The variable that holds the key. `base_url` is sent no other."
    )
    temperature: float | None = Field(None, ge=0, le=2, strict=True, description="0 for a judge.")
    max_tokens: int | None = Field(None, ge=1, strict=True, description="For one reply.")
    timeout_s: float = Field(
        120, gt=0, le=MAX_TIMEOUT_S, strict=True, description="For one request."
    )
    retries: int = Field(4, ge=0, le=20, strict=True, description="After a rate limit or outage.")
    price: Price | None = Field(None, description="For a model that the price list lacks.")
    mask: bool = Field(True, strict=True, description="Send look-alikes for personal data.")

    @classmethod
    def of(cls, given: str | dict[str, Any] | ModelSpec) -> ModelSpec:
        if isinstance(given, ModelSpec):
            return given
        return cls.from_data({"model": given} if isinstance(given, str) else given)

    @property
    def is_local(self) -> bool:
        """Whether this is the embedded judge. With a `base_url`, `local` is an ordinary name."""
        return self.model == _LOCAL and self.base_url is None


ModelChoice = Annotated[
    Annotated[Name, Tag("<name>")] | Annotated[ModelSpec, Tag("<settings>")],
    Discriminator(lambda value: "<settings>" if isinstance(value, dict | ModelSpec) else "<name>"),
]


class ModelUsage(Model):
    """What a judge or a simulated user consumed. It is never counted as the agent's."""

    #: Requests that the model answered.
    calls: int = 0
    #: Questions that the cache answered, for nothing.
    cached: int = 0
    #: Each of these is `None` if it is unknown for any call.
    input_tokens: int | None = 0
    output_tokens: int | None = 0
    cost_usd: float | None = 0.0

    def __add__(self, other: ModelUsage) -> ModelUsage:
        totals = {
            name: None if None in (mine, theirs := getattr(other, name)) else mine + theirs
            for name, mine in vars(self).items()
        }
        return self.replace(**totals)
