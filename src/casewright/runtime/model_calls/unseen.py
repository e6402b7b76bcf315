"""Stopping the model calls that `replay` cannot answer: a child process's, and those not over HTTP.

A child that imports casewright refuses its own. Any other is given the variables of
`child_variables`. Either way the trial is told, through the file that tells it of a child's tool
calls.
"""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from casewright.runtime.context import setting
from casewright.runtime.intercept import children
from casewright.runtime.intercept.recorder import Recorder, possible_trials
from casewright.runtime.model_calls.decisions import ModelRefusal
from casewright.runtime.model_calls.keys import placeholders_for, without_aws_credentials

if TYPE_CHECKING:
    from casewright.runtime.model_calls.model_filter import ModelFilter

#: The methods of the gRPC services that run a model.
_GRPC_METHOD = re.compile(
    r"/(google\.ai\.generativelanguage\.|xai_api\.|inference\.GRPCInferenceService/Model(Stream)?Infer"
    r"|google\.cloud\.aiplatform\.\w+\.(Prediction|LlmUtility)Service/)"
)
_SOCKET_PATH = re.compile(r"/(v1|openai)/(realtime|responses)/?$|BidiGenerate")


def is_models_grpc_method(method: bytes | str) -> bool:
    return bool(_GRPC_METHOD.match(os.fsdecode(method)))


def is_models_socket(url: str) -> bool:
    return bool(_SOCKET_PATH.search(url.partition("?")[0])) or is_for_model("GET", url)


def is_for_model(method: str, url: str) -> bool:
    from casewright.runtime.model_calls.endpoints import endpoint_of

    try:
        return endpoint_of(method, url, None) is not None
    except ValueError:  # No provider has such an address.
        return False


def refuse_in_child() -> ModelRefusal:
    """Tell the trial that a child of its process asked for a model, and return the answer."""
    children.may_run(children.MODEL_CALL)
    return ModelRefusal(children.MODEL_CALL_REFUSED)


def stopping_children() -> dict[str, str]:
    """Return the variables under which no child of this process may call a model."""
    children.redirect_models = _redirected
    return {children.NO_MODEL: "1"}


def stopping_children_here() -> AbstractContextManager[None]:
    """Let no child that the block starts call a model, and leave the rest of the process alone."""
    children.redirect_models = _redirected
    return setting(children.no_model_here, True)


def _redirected(environ: Mapping[str, str]) -> dict[str, str]:
    """Return a child's variables, with which it reaches no model."""
    from casewright.runtime.model_calls.child_variables import filtered_variables

    variables = filtered_variables(environ, _childrens_filter()) | placeholders_for(environ)
    trials = possible_trials()
    if trials and not any(map(_may_run_a_tool, trials)):
        return without_aws_credentials(variables)
    return variables


def _may_run_a_tool(trial: Recorder) -> bool:
    environment = trial.environment
    has_live_tools = environment.policy.live or environment.extension or "copies" in trial.notes
    return bool(has_live_tools) or not environment.replays


@functools.cache
def _childrens_filter() -> ModelFilter:
    """Start the filter, which lasts as long as this process."""
    from casewright.runtime.model_calls.child_variables import start_filter

    return start_filter(refuse_in_child)
