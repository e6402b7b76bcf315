"""How a suite describes an agent behind an HTTP endpoint."""

from pydantic import Field

from casewright.model.base import Model, Name


class HttpAgent(Model):
    """An agent that answers a POST."""

    url: Name = Field(description="An http or https address.")
