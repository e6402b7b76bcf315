"""How a suite names the models that judge its agent and play its users."""

from pydantic import Field

from casewright.model.base import Model, Name


class ModelSpec(Model):
    """A model with settings. `provider:name` alone is short for `{model: provider:name}`."""

    model: Name
    base_url: Name | None = Field(None, description="An OpenAI-compatible endpoint.")
