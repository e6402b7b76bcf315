"""Telling a model provider's outage from an agent's own fault.

An outage is anything that the provider decides and the request does not: it is down, it is
throttling, or it refuses the key. Libraries are known by name, so none has to be installed.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from typing import Any

from casewright.runtime.values import class_names, describe_error

DOWN = "the model provider was down or rate-limited"
BAD_KEY = "the model provider's key is missing, refused or out of credit"
BROKE_OFF = "the model provider broke off its reply"

#: Packages that talk to a model provider and to nothing else.
_CLIENTS = re.compile(
    r"(openai|anthropic|litellm|groq|mistralai|cohere|ollama|together|google\.genai"
    r"|google\.generativeai|vertexai|langchain_(openai|anthropic|google_genai|google_vertexai)"
    r"|(pydantic_ai|strands|agents|agents\.extensions)\.(models|providers))(\.|$)"
)
#: What lies between such a client and the network.
_PLUMBING = re.compile(
    r"(http[xc]\w*|h11|h2|anyio|aiohttp|aiohappyeyeballs|requests|urllib3|tenacity|botocore|grpc"
    r"|opentelemetry|wrapt|casewright|google\.(auth|oauth2|api_core|ai))(\.|$)"
)
_FRAMEWORKS = ("pydantic_ai", "strands", "agents", "langchain_core")
_OUTAGE_CLASSES = frozenset(
    {
        *("APIConnectionError", "RateLimitError", "ModelThrottledException"),
        *("ModelConnectionError", "ModelRateLimitError", "ModelOverloadedError"),
        *("ModelServerError", "ModelTimeoutError"),
    }
)
_NETWORK_CLASSES = frozenset(
    {
        *("TransportError", "ClientConnectionError", "ClientPayloadError", "HTTPClientError"),
        *("ConnectionError", "TimeoutError", "Timeout", "ChunkedEncodingError", "ProtocolError"),
        "IncompleteRead",
    }
)
_CREDENTIAL_CLASSES = frozenset(
    {
        *("NoCredentialsError", "PartialCredentialsError", "CredentialRetrievalError"),
        *("TokenRetrievalError", "SSOError", "NoAuthTokenError"),
        *("DefaultCredentialsError", "RefreshError", "ModelQuotaExceededError"),
    }
)
_BEDROCK_CALL = re.compile(r"Converse|Invoke(Model|Agent$|InlineAgent|Flow)|RetrieveAndGenerate")
#: Providers' codes, and their SDKs' class names, which no other service is likely to use.
_DOWN_WORDS = re.compile(
    r"overloaded_error|rate_limit_(error|exceeded)|\bRateLimitError|ModelThrottledException"
    r"|\bAPI(Connection|Timeout)Error|AI_RetryError|(openai|anthropic|litellm)\.InternalServerError"
    r"|\bError code: (408|429|5\d\d) - |status_code: (408|429|5\d\d), model_name"
    r"|Failed after \d+ attempts\. Last error|: ?\"Overloaded\"|\bRESOURCE_EXHAUSTED"
    r"|Rate limit reached for |[Tt]he model is overloaded"
    r"|\((Throttling|ServiceUnavailable)Exception\) when calling the (Converse|InvokeModel)"
)
#: Some of these come with a 400.
_KEY_WORDS = re.compile(
    r"API_KEY_INVALID|API key (not valid|expired)|Incorrect API key provided|invalid x-api-key"
    r"|insufficient_quota|credit balance is too low|reached your specified .{0,20}usage limits"
    r"|\bbudget_exceeded|Budget has been exceeded|ExceededBudget|\bBudgetExceededError"
    r"|billing_hard_limit_reached|\bError code: 40[123] - |status_code: 40[123], model_name"
    r"|\bAI_LoadAPIKeyError\b|OPENAI_API_KEY environment variable is missing"
)
_THROTTLED = re.compile(r"""(code|type)["']: ?["']rate_limit_(error|exceeded)""")
_NO_KEY = re.compile(
    r"(?i)(missing|no|set|provide|pass)\b.{0,80}api[_ ]key|api_key client option must be set"
    r"|could not resolve (authentication|credentials)|missing credentials"
)
_REQUEST_FAULT = re.compile(
    r"(?i)invalid|validation|bad_?request|context_length|too_large|not_?found|tool_use_failed"
    r"|content_(filter|policy)"
)
_STREAM_OUTAGE = re.compile(
    r"(?i)overloaded|rate.?limit|server.?error|\bapi_error|timeout_error|throttl|unavailable"
)


def find_outage(error: BaseException | None, *, handled_too: bool = True) -> str | None:
    """Describe the outage that `error`, or an error in its chain or group, reports."""
    for link in error_chain(error, handled_too):
        if kind := _kind_of_error(link):
            # A provider may quote the key that it refuses.
            return f"{kind}: {type(link).__name__ if kind == BAD_KEY else describe_error(link)}"
    return None


def outage_in_status(status: int, body: str = "") -> str | None:
    """Return the kind of outage that a provider's HTTP status and error body report."""
    if status in (401, 402, 403) or (status >= 400 and _KEY_WORDS.search(body)):
        return BAD_KEY
    # Groq's limit on tokens a minute comes with a 413.
    is_throttled = status >= 400 and _THROTTLED.search(body)
    return DOWN if is_throttled or status in (408, 424, 429) or status >= 498 else None


def outage_in_text(text: str) -> str | None:
    """Return the kind of outage, if an HTTP agent's error quotes a provider's."""
    if _KEY_WORDS.search(text):
        return BAD_KEY
    return DOWN if _DOWN_WORDS.search(text) else None


def blames_the_request(code: Any) -> bool:
    """Return whether the code of an error that came after a 200 says that the request was wrong."""
    if str(code).isdecimal():
        return 400 <= int(code) < 500 and not outage_in_status(int(code))
    return bool(_REQUEST_FAULT.search(str(code))) and "key" not in str(code).lower()


def is_network_error(error: BaseException) -> bool:
    return not class_names(error).isdisjoint(_NETWORK_CLASSES)


def is_credentials_error(error: BaseException) -> bool:
    return not class_names(error).isdisjoint(_CREDENTIAL_CLASSES)


def error_chain(error: BaseException | None, handled_too: bool = True) -> Iterator[BaseException]:
    """Yield `error` and its causes. `handled_too` adds those that it interrupted."""
    waiting, seen = [error], set()
    while waiting:
        if (link := waiting.pop()) is None or id(link) in seen:
            continue
        seen.add(id(link))
        yield link
        waiting += [link.__context__ if handled_too else None, link.__cause__]
        if isinstance(link, BaseExceptionGroup):
            waiting += reversed(link.exceptions)


def _kind_of_error(error: BaseException) -> str | None:
    modules = [kind.__module__ for kind in type(error).__mro__]
    if "botocore.exceptions" in modules and hasattr(error, "operation_name"):
        return _kind_of_aws_error(error)
    from_client = _raised_by_client(error) or any(map(_CLIENTS.match, modules))
    if not (from_client or any(name.partition(".")[0] in _FRAMEWORKS for name in modules)):
        return None
    text = describe_error(error)
    status = getattr(error, "status_code", None) or getattr(error, "code", None)
    if isinstance(status, int) and status >= 400:
        return outage_in_status(status, text)
    if is_credentials_error(error) or (from_client and _NO_KEY.search(text)):
        return BAD_KEY
    if class_names(error) & _OUTAGE_CLASSES or (from_client and is_network_error(error)):
        return DOWN
    # An error inside a stream has no status of its own.
    body = getattr(error, "body", None)
    return BROKE_OFF if from_client and body and _STREAM_OUTAGE.search(str(body)) else None


def _kind_of_aws_error(error: Any) -> str | None:
    """Classify an error of Bedrock's. boto3 raises the same ones for services that tools use."""
    if not _BEDROCK_CALL.match(str(error.operation_name)):
        return None
    if status := error.response.get("ResponseMetadata", {}).get("HTTPStatusCode"):
        return outage_in_status(status)
    code = error.response.get("Error", {}).get("Code")
    return None if blames_the_request(code) else BROKE_OFF


def _raised_by_client(error: BaseException) -> bool:
    """Return whether the innermost caller, network libraries aside, is a provider's client.

    A client may run the agent's tools, whose frames are then further in than its own.
    """
    caller, entry = "", error.__traceback__
    while entry:
        module = str(entry.tb_frame.f_globals.get("__name__"))
        if not (_PLUMBING.match(module) or module.partition(".")[0] in sys.stdlib_module_names):
            caller = module
        entry = entry.tb_next
    return bool(_CLIENTS.match(caller))
