"""Texts as vectors, from a small model that runs on this computer."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from casewright.errors import CasewrightError, missing_extra

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def embed(texts: Sequence[str], model: str = DEFAULT_MODEL) -> NDArray[np.float32]:
    """Return a unit vector for each text. `model` is a Hugging Face name, or a folder."""
    vectors: NDArray[np.float32] = _load(model).encode(
        list(texts), normalize_embeddings=True, show_progress_bar=False
    )
    return vectors


@cache
def _load(model: str) -> Any:
    # The hub's client reads this once, as it is imported.
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError:
        raise missing_extra("comparing by meaning", "local") from None
    try:
        try:
            # Otherwise the hub is asked for updates on every load.
            return SentenceTransformer(model, local_files_only=True)
        except OSError:
            return SentenceTransformer(model)
    except Exception as error:
        reason = str(error).partition("\n")[0]
        hint = "its first use needs huggingface.co; or name a folder that holds it"
        raise CasewrightError(f"cannot load the model {model}: {reason}", hint) from None
