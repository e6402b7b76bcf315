"""The judges: a chat model that is given prompts, and the local one."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any, TypeVar

from pydantic import BaseModel

from casewright.core import Trace, Verdict
from casewright.core.quoting import quote
from casewright.errors import MissingEvidence
from casewright.files.json_text import as_text
from casewright.judges import prompts
from casewright.judges.replies import ConversationRuling, Mark, Ruling, keys_for, marks_for
from casewright.llm import ChatModel, Meter, ModelFailure

S = TypeVar("S", bound=BaseModel)

DEFAULT_THRESHOLD = 4
ONLY_ANSWERS = "`judge: local` can judge only `answer`, `grounded` and `effects`"
_LONGEST_REPLY_KEPT = 4000


class Judge:
    """Decides questions of meaning, or raises `MissingEvidence`. Threads may share one."""

    #: What two runs must share for their scores to be comparable.
    identity: str

    def answer(
        self,
        question: Any,
        answer: Any,
        references: Sequence[str],
        *,
        earlier: Sequence[Mapping[str, Any]] = (),
        meter: Meter | None = None,
    ) -> Verdict:
        """Whether `answer` has the content of any reference. `earlier` messages are context."""
        raise NotImplementedError

    def claims(
        self, trace: Trace, known: Sequence[str] = (), *, first: int = 0, meter: Meter | None = None
    ) -> Verdict:
        """Whether the replies, from the turn at index `first`, follow from the tools' results."""
        raise NotImplementedError

    def agreement(self, expected: str, actual: str, *, meter: Meter | None = None) -> Verdict:
        """Whether two texts agree in meaning, though one may have more detail."""
        raise NotImplementedError

    def finding(
        self, trace: Trace, prompt: str, subject: str, meter: Meter | None
    ) -> ConversationRuling:
        """Rule on the statement or goal in `subject`, as `prompt` asks."""
        raise MissingEvidence(ONLY_ANSWERS)

    def marks(
        self,
        trace: Trace,
        dimensions: Mapping[str, str],
        references: Sequence[str],
        meter: Meter | None,
    ) -> list[Mark]:
        """Score the last reply on each of these described dimensions."""
        raise MissingEvidence(ONLY_ANSWERS)


class LocalJudge(Judge):
    def __init__(self) -> None:
        from casewright.judges.local import answers, entailment

        entailment.require_installed()
        self.identity, self._judge = answers.IDENTITY, answers.judge_answer

    def answer(
        self,
        question: Any,
        answer: Any,
        references: Sequence[str],
        *,
        earlier: Sequence[Mapping[str, Any]] = (),
        meter: Meter | None = None,
    ) -> Verdict:
        asked, said = ("" if value is None else as_text(value) for value in (question, answer))
        return self._judge(asked, said, list(references))

    def claims(
        self, trace: Trace, known: Sequence[str] = (), *, first: int = 0, meter: Meter | None = None
    ) -> Verdict:
        from casewright.judges.local.claims import judge_claims

        return judge_claims(trace, first, known)

    def agreement(self, expected: str, actual: str, *, meter: Meter | None = None) -> Verdict:
        from casewright.judges.local.prose import judge_agreement

        return judge_agreement(expected, actual)


class ModelJudge(Judge):
    def __init__(self, model: ChatModel, most_at_once: int | None = None) -> None:
        self.model = model
        # A quick agent can finish trials much faster than a provider should be sent them.
        self._slots = threading.Semaphore(most_at_once) if most_at_once else nullcontext()
        self.identity = f"{model.identity}, prompts {prompts.VERSION}"

    def answer(
        self,
        question: Any,
        answer: Any,
        references: Sequence[str],
        *,
        earlier: Sequence[Mapping[str, Any]] = (),
        meter: Meter | None = None,
    ) -> Verdict:
        material = {"question": question, "references": list(references), "answer": answer}
        if earlier:
            material = {"earlier_messages": list(earlier)} | material
        return verdict_of(self._ask(prompts.ANSWER, material, Ruling, meter))

    def finding(
        self, trace: Trace, prompt: str, subject: str, meter: Meter | None
    ) -> ConversationRuling:
        system, material = f"{prompt} {prompts.quoted(subject)}", prompts.conversation(trace)
        return self._rule_on_conversation(system, material, trace, meter)

    def claims(
        self, trace: Trace, known: Sequence[str] = (), *, first: int = 0, meter: Meter | None = None
    ) -> Verdict:
        material = prompts.conversation(trace) | {"known": list(known), "first_turn": first + 1}
        return verdict_of(self._rule_on_conversation(prompts.CLAIMS, material, trace, meter))

    def agreement(self, expected: str, actual: str, *, meter: Meter | None = None) -> Verdict:
        material = {"expected": expected, "actual": actual}
        return verdict_of(self._ask(prompts.AGREEMENT, material, Ruling, meter))

    def _rule_on_conversation(
        self, system: str, material: Any, trace: Trace, meter: Meter | None
    ) -> ConversationRuling:
        found = self._ask(system, material, ConversationRuling, meter, len(trace.replies))
        if found.verdict == "unknown":
            raise MissingEvidence(f"the judge could not tell: {found.reason}")
        return found

    def marks(
        self,
        trace: Trace,
        dimensions: Mapping[str, str],
        references: Sequence[str],
        meter: Meter | None,
    ) -> list[Mark]:
        keys = keys_for(list(dimensions))
        described = {
            key: text if key == name else f"{name}: {text}"
            for key, (name, text) in zip(keys, dimensions.items(), strict=True)
        }
        # A reply may rest on what a tool returned several turns ago, so every call is shown.
        material = prompts.conversation(trace)
        if references:
            material["expected_answers"] = list(references)
        system = f"{prompts.SCORES} {prompts.quoted(described)}"
        if len(keys) == 1:
            return [self._ask(system, material, Mark, meter, keys[0])]
        return list(vars(self._ask(system, material, marks_for(tuple(keys)), meter)).values())

    def _ask(
        self, system: str, material: Any, schema: type[S], meter: Meter | None, context: Any = None
    ) -> S:
        try:
            with self._slots:
                return self.model.ask(
                    system, prompts.quoted(material), schema, meter=meter, context=context
                )
        except ModelFailure as failure:
            reply = failure.reply
            kept = f"; it said {quote(reply, _LONGEST_REPLY_KEPT)}" if reply else ""
            raise ModelFailure(f"the judge failed: {failure}{kept}", reply) from None


def as_fraction(mark: float) -> float:
    """Map a mark from 1 to 5 onto 0 to 1, the range of every check's score."""
    return (mark - 1) / 4


def verdict_of(ruling: Ruling, *, negate: bool = False) -> Verdict:
    """Turn a ruling into a verdict. A pass needs its verdict and score to agree."""
    reason = ruling.reason.strip() or "the judge gave no reason"
    if ruling.disputed:
        both = f"the judge said {ruling.verdict} but scored {ruling.score:g}"
        return Verdict(False, f"{reason} ({both}; a pass needs the two to agree)", 0.0)
    score = 1 - ruling.score if negate else ruling.score
    return Verdict((ruling.verdict == "pass") != negate, reason, score)
