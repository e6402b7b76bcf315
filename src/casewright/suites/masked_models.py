"""Opening a model for casewright's own use, behind the masking policy."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from casewright.core import MaskingRules
from casewright.core.judging import ModelSpec
from casewright.errors import CasewrightError
from casewright.llm import ChatModel, ModelFailure, open_model
from casewright.llm.exchange import ChatRequest, Restore

if TYPE_CHECKING:
    from casewright.privacy.prompts import PromptMasker


def open_masked_model(
    spec: str | dict[str, Any] | ModelSpec, rules: MaskingRules | None, **options: Any
) -> ChatModel:
    """Open a model that is sent look-alikes in place of personal data.

    That holds on loopback too, where a gateway may pass each request on.
    """
    from casewright.privacy.prompts import PromptMasker

    model = open_model(spec, **options)
    if model.spec.mask:
        model.mask = partial(_masked, PromptMasker(rules))
    return model


def _masked(masker: PromptMasker, request: ChatRequest) -> tuple[ChatRequest, Restore]:
    roles = [role for role, _ in request.messages]
    try:
        texts = [request.system, *(text for _, text in request.messages)]
        (system, *said), substitutions = masker.mask(texts, request.schema)
    except CasewrightError as error:
        raise ModelFailure(f"its prompt could not be masked ({error})") from None
    masked = request._replace(system=system, messages=list(zip(roles, said, strict=True)))
    return masked, partial(substitutions.restore, is_json=request.schema is not None)
