"""Whether one text follows from another, by a small NLI model that runs on this computer."""

from __future__ import annotations

import math
import os
import threading
import time
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from typing import Any, NamedTuple

from casewright.errors import CasewrightError, MissingEvidence, missing_extra

MODEL = "cross-encoder/nli-deberta-v3-xsmall"
# A tokenizer cannot be shared between threads, and one pass already uses every core.
_LOCK = threading.Lock()
_RETRY_AFTER_S = 60
_failures: dict[str, tuple[float, str]] = {}


class Inference(NamedTuple):
    """Two probabilities. What is left of 1 is for "neither"."""

    follows: float
    contradicts: float


def require_installed() -> None:
    """Refuse at once if the `local` extra is missing. It imports nothing heavy."""
    if not (find_spec("torch") and find_spec("transformers")):
        raise missing_extra("`judge: local`", "local")


def infer(pairs: Sequence[tuple[str, str]]) -> list[Inference]:
    """Return, for each premise and claim, how likely the claim is to follow or to conflict."""
    with _LOCK:
        tokenizer, model = _load_or_recall_failure(
            os.environ.get("CASEWRIGHT_LOCAL_JUDGE_FOLDER") or MODEL
        )
        premises, claims = map(list, zip(*pairs, strict=True))
        batch = tokenizer(
            premises,
            claims,
            padding=True,
            truncation=True,
            max_length=512,
            split_special_tokens=True,
            return_tensors="pt",
        )
        rows = model(**batch).logits.softmax(-1).tolist()
    place = model.config.label2id
    return [Inference(row[place["entailment"]], row[place["contradiction"]]) for row in rows]


def _load_or_recall_failure(source: str) -> tuple[Any, Any]:
    """Load the model. A failure is remembered, or each trial would wait on the network in turn."""
    until, reason = _failures.get(source, (-math.inf, ""))
    if time.monotonic() >= until:
        try:
            return _load(source)
        except CasewrightError as error:
            _, reason = _failures[source] = time.monotonic() + _RETRY_AFTER_S, str(error)
    raise MissingEvidence(reason)


@cache
def _load(source: str) -> tuple[Any, Any]:
    require_installed()
    # The hub's client reads this once, as it is imported.
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import transformers

    library: Any = transformers
    library.logging.set_verbosity_error()
    library.logging.disable_progress_bar()

    def load(**options: bool) -> tuple[Any, Any]:
        model = library.AutoModelForSequenceClassification.from_pretrained(source, **options)
        tokenizer = library.AutoTokenizer.from_pretrained(source, **options)
        return tokenizer, model.eval().requires_grad_(False)

    try:
        try:
            # Otherwise the hub is asked for updates on every load.
            return load(local_files_only=True)
        except (OSError, ValueError):
            return load()
    except Exception as error:
        reason = str(error).partition("\n")[0]
        hint = f"its first use needs huggingface.co; or put {MODEL} in a folder, and name that"
        message = f"cannot load the model {source}: {reason}"
        raise CasewrightError(message, f"{hint} in CASEWRIGHT_LOCAL_JUDGE_FOLDER") from None
