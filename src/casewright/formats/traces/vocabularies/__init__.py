"""What the attributes of spans mean. To add a vocabulary, write a module and list it here."""

from __future__ import annotations

from importlib import import_module

from casewright.formats.traces.damage import is_placeholder
from casewright.formats.traces.spans import Span, SpanFacts

#: One span may use several. Those that know a framework best come first.
_MODULES = (
    *("beeai", "crewai", "langfuse", "vercel", "adk", "langsmith", "mlflow", "agenticlens"),
    *(
        "braintrust",
        "openinference",
        "logfire",
        "genai",
        "genai_events",
        "agentcore",
        "openllmetry",
    ),
)
_VOCABULARIES = [import_module(f"{__name__}.{name}") for name in _MODULES]


def read_facts(span: Span) -> SpanFacts:
    facts = SpanFacts()
    for vocabulary in _VOCABULARIES:
        if found := vocabulary.read(span):
            for name, value in vars(found).items():
                if getattr(facts, name) is None and not is_placeholder(value):
                    setattr(facts, name, value)
    if facts.kind is None and facts.step and facts.step.model:
        facts.kind = "other" if "embed" in facts.step.model else "model"
    elif facts.kind is None and (facts.input is not None or facts.output is not None):
        facts.kind = "chain"
    return facts
