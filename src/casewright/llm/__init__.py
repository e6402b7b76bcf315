"""The models that casewright itself calls: judges, simulated users and proposers."""

from casewright.llm.cache import ReplyCache
from casewright.llm.chat import ChatModel, open_model
from casewright.llm.exchange import Messages, ModelFailure
from casewright.llm.spending import Budget, Meter

__all__ = ["Budget", "ChatModel", "Messages", "Meter", "ModelFailure", "ReplyCache", "open_model"]
