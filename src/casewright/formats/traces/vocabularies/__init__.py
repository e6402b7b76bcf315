"""What the attributes of spans mean. To add a vocabulary, write a module and list it here."""

from __future__ import annotations

from importlib import import_module

from casewright.formats.traces.damage import is_placeholder
from casewright.formats.traces.spans import Span, SpanFacts

#: One span may use several. Those that know a framework best come first.
_MODULES = (
    *("beeai", "crewai", "langfuse", "vercel", "adk", "langsmith", "mlflow", "agenticlens"),
    *("openinference", "genai", "genai_events", "agentcore", "openllmetry"),
)
_VOCABULARIES = [import_module(f"{__name__}.{name}") for name in _MODULES]


def meaning_of(span: Span) -> SpanFacts:
    meaning = SpanFacts()
    for vocabulary in _VOCABULARIES:
        if found := vocabulary.read(span):
            for name, value in vars(found).items():
                if getattr(meaning, name) is None and not is_placeholder(value):
                    setattr(meaning, name, value)
    if meaning.kind is None and meaning.step and meaning.step.model:
        meaning.kind = "other" if "embed" in meaning.step.model else "model"
    elif meaning.kind is None and (meaning.input is not None or meaning.output is not None):
        meaning.kind = "chain"
    return meaning
