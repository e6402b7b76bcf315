"""Human approval: a case's answers, and the requests that an agent made."""

from __future__ import annotations

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from casewright.core.base import Json, JsonMap, Model, Name


def _as_word(value: Any) -> Any:
    # Some YAML libraries write `yes` back as `true`.
    return ("yes" if value else "no") if isinstance(value, bool) else value


class ApprovalAnswer(Model):
    """What a person says when asked to approve a call. The tool's calls must wait for a yes."""

    tool: Name
    args: JsonMap = Field(
        default_factory=dict, description="A request must have these, and may have others."
    )
    answer: Annotated[Literal["yes", "no", "not_needed"], BeforeValidator(_as_word)] = Field(
        description="`not_needed` lets a call with these `args` go ahead unasked."
    )
    resume: bool = Field(False, description="Resume the paused run, for an agent that does not.")
    resume_with: Json = Field(
        None, description="What an interrupt is resumed with, in place of true or false."
    )

    @model_validator(mode="after")
    def _require_sense(self) -> Self:
        if self.answer == "not_needed" and not self.args:
            raise ValueError("`not_needed` needs `args`, or no call would have to wait")
        if self.resume_with is not None and not self.resume:
            raise ValueError("has `resume_with`, so it needs `resume: true`")
        return self


class Pause(Model):
    """How a tool asked from inside its own body, so that replay can ask in its place."""

    by: Literal["langgraph", "pydantic_ai", "strands", "ask_approval"]
    #: What it paused with, and what it was resumed with.
    value: Any = None
    reply: Any = None
    #: The hash of the code that asks. `None` if that code could not be found.
    code_hash: str | None = None


class ApprovalRequest(Model):
    """One request to approve a call."""

    tool: str
    #: `None` if the request did not state them.
    args: dict[str, Any] | None = None
    #: `None` if nobody gave one.
    answer: Literal["yes", "no"] | None = None
    #: `pause`: the framework waited. `call`: the agent's own code asked. `unpaused`: it asked, but
    #: a framework ran the tool without waiting. `unseen`: the tool can ask, but did not run.
    via: Literal["pause", "call", "unpaused", "unseen"] = "pause"
    #: When it was answered, or else asked, on the clock of its turn's calls.
    at_ms: float = 0
    #: Set if the tool itself asked.
    inside: Pause | None = None
    #: Another tool, in whose body it was asked, or would have been.
    within: str | None = None

    @property
    def outcome(self) -> str:
        """What became of it, in a few words for a report."""
        if self.via == "unseen":
            return "not seen, as the tool did not run"
        answer = self.answer or "no answer"
        return f"{answer}, but nothing paused" if self.via == "unpaused" else answer
