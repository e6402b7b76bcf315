"""A LangChain retriever is a read: its query is the argument, and its documents the result."""

from __future__ import annotations

import copy
from contextvars import ContextVar
from typing import Any

from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import ensure_config

from casewright.adapters.calls import FrameworkTool, arun_or_replay, capturing, run_or_replay
from casewright.files.json_text import as_text
from casewright.runtime.context import setting
from casewright.runtime.intercept.recorder import current
from casewright.runtime.patching import wrap
from casewright.runtime.values import to_json

#: A retriever that is called here is only the way in which another read does its work.
retrieving: ContextVar[bool] = ContextVar("casewright_retrieving", default=False)


def hook() -> None:
    wrap(BaseRetriever, "invoke", _invoke)
    wrap(BaseRetriever, "ainvoke", _invoke)


class Retriever(FrameworkTool):
    def __init__(self, name: str) -> None:
        super().__init__(name, kind="read")

    def encode(self, result: Any) -> Any:
        return to_json([_document_to_json(document) for document in result])

    def decode(self, recorded: Any) -> Any:
        found = super().decode(recorded)
        return [
            _document_from_json(each) for each in (found if isinstance(found, list) else [found])
        ]


def _document_to_json(document: Any) -> dict[str, Any]:
    stored = {"page_content": document.page_content, "metadata": document.metadata}
    return stored if document.id is None else stored | {"id": document.id}


def _document_from_json(stored: Any) -> Document:
    if isinstance(stored, dict) and "page_content" in stored:
        metadata = stored.get("metadata") or {}
        return Document(stored["page_content"], metadata=metadata, id=stored.get("id"))
    return Document(as_text(stored))


def _invoke(invoke: Any, retriever: Any, input: Any, config: Any = None, **kwargs: Any) -> Any:
    if not retrieving.get() and current(for_tool=True):
        name = ensure_config(config).get("run_name") or retriever.get_name()
        retriever = _stand_in(retriever, Retriever(name))
    return invoke(retriever, input, config, **kwargs)


def _stand_in(retriever: Any, spec: Retriever) -> Any:
    """Return a copy that is captured inside `invoke`, so that callbacks see replayed documents."""

    def search(query: Any, **kwargs: Any) -> Any:
        with capturing(spec, {"query": query}) as call, setting(retrieving, True):
            return run_or_replay(call, retriever._get_relevant_documents, query, **kwargs)

    async def asearch(query: Any, **kwargs: Any) -> Any:
        with capturing(spec, {"query": query}) as call, setting(retrieving, True):
            return await arun_or_replay(call, retriever._aget_relevant_documents, query, **kwargs)

    made = copy.copy(retriever)
    vars(made).update(_get_relevant_documents=search, _aget_relevant_documents=asearch)
    return made
