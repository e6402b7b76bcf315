"""The settings of a suite that can be changed with no knowledge of its agent.

A model is chosen among those that the project has set up, so that nobody who only picks one can
send a case, or a key, to a new address.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from casewright.core import Suite, digest
from casewright.core.judging import ModelSpec
from casewright.errors import CasewrightError, Problem
from casewright.judges.local.entailment import require_installed
from casewright.suites.masking_policy import policy_for
from casewright.suites.project_settings import models_named
from casewright.suites.transaction import Edit, edit_suite


class ModelOnOffer(NamedTuple):
    #: As a suite has it.
    choice: str | ModelSpec
    #: The names of the suites that use it.
    suites: list[str]

    @property
    def spec(self) -> ModelSpec:
        return ModelSpec.of(self.choice)


def model_key(choice: str | ModelSpec | None) -> str:
    """Return a short key, which is equal for equal models, and empty for none."""
    return digest(ModelSpec.of(choice).to_data())[:16] if choice else ""


def models_on_offer(suite: Suite, others: Iterable[Suite]) -> dict[str, ModelOnOffer]:
    """Return, by key, the models in the project's file and its suites, and the embedded judge."""
    offers: dict[str, ModelOnOffer] = {}

    def offer(choice: str | ModelSpec) -> ModelOnOffer:
        return offers.setdefault(model_key(choice), ModelOnOffer(choice, []))

    for each in (suite, *others):
        for choice in filter(None, (each.judge, each.simulator)):
            if each.name not in (users := offer(choice).suites):
                users.append(each.name)
    for choice in models_named(suite.folder):
        offer(choice)
    with suppress(CasewrightError):
        require_installed()
        offer("local")
    return offers


def settings_hash(suite: Suite) -> str:
    """Hash what `change_settings` can change."""
    models = model_key(suite.judge), model_key(suite.simulator)
    return digest([suite.description, suite.repetitions, *models])


def change_settings(
    path: Path,
    offers: dict[str, ModelOnOffer],
    *,
    seen: str,
    description: str,
    repetitions: str,
    judge: str,
    simulator: str,
) -> Edit:
    """Apply a form's texts. The models are keys of `offers`, and `seen` is a `settings_hash`."""
    if problems := list(_problems(offers, repetitions, judge=judge, simulator=simulator)):
        raise CasewrightError(problems)

    def change(suite: Suite) -> Suite:
        if settings_hash(suite) != seen:
            message = "the settings have changed since this page was shown"
            raise CasewrightError(Problem(message, code="stale"))
        changes: dict[str, Any] = {"repetitions": int(repetitions)}
        if description != (suite.description or "").strip():
            changes["description"] = policy_for(suite=suite).mask_text(description) or None
        for role, key in (("judge", judge), ("simulator", simulator)):
            if key != model_key(getattr(suite, role)):
                changes[role] = offers[key].choice if key else None
        return suite.replace(**{k: v for k, v in changes.items() if v != getattr(suite, k)})

    return edit_suite(path, change)


def _problems(offers: dict[str, ModelOnOffer], repetitions: str, **keys: str) -> Iterator[Problem]:
    if not (repetitions.isdecimal() and len(repetitions) < 9 and int(repetitions) > 0):
        yield Problem("write a whole number, 1 or more", path=("repetitions",))
    for role, key in keys.items():
        if key and key not in offers:
            yield Problem("the project no longer has this model", "choose another", path=(role,))
        elif key and role == "simulator" and offers[key].spec.is_local:
            yield Problem("the built-in judge cannot play a customer", path=(role,))
