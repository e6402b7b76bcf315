"""Signs that a recording is not whole: values that a tracer hid, cut or stored elsewhere."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from casewright.core import Trace
from casewright.files.json_text import strings_in
from casewright.formats.traces.values import decode

CUT = "a value was cut short when it was recorded"
#: Stands for the text of a message that was recorded without it.
NOT_CAPTURED = "<content was not captured>"

#: What OpenInference, Langfuse, Logfire, LiteLLM and ADK write in place of a value.
_HIDDEN = re.compile(
    r"__REDACTED__|\[Scrubbed due to .{1,200}\]|<truncated due to size exceeding limit>"
    r"|<fully masked due to failed mask function>|<not serializable( object of type: .{1,200})?>"
    rf"|redacted-by-litellm|REDACTED_BY_LITELM|{NOT_CAPTURED}"
)
#: Strands' and ADK's, which are too common as words to look for within a text.
_UNWRITTEN = ("<replaced>", "<not specified>")
#: A tool may shorten its own result so, but in a span that cannot be told from a tracer's cut.
_CUT_MARK = re.compile(r"(\.\.\.|…) ?[\[(<]truncated[^\n]{0,40}[\])>]\Z", re.IGNORECASE)
#: Within a text, these are an application's own masking, which leaves the rest usable.
_BLANKED = re.compile(r"[\[<](redacted|filtered|masked|hidden)[\]>]", re.IGNORECASE)
_MEDIA = ("@@@langfuseMedia:", "mlflow-attachment://", "braintrust_attachment")
#: Each mark that is looked for within a chat's texts has one of these.
_SIGNS = ("<", "REDACTED_", "[Scrubbed", "litellm", *_MEDIA)
_HID = "the tracer hid a value"
_NO_MEDIA = "it refers to an image or a file that is not in the export"
_OPENING = re.compile(r"""\[?\s*(?:\{\s*["']|\[\s*["'{])""")
_STRING = re.compile(r"""(["'])(?:\\.|(?!\1)[^\\])*+(?:\1|\\?\Z)""", re.DOTALL)
_SHORTEST_CUT = 50
_SMALLEST_LIMIT = 256


def is_placeholder(value: Any) -> bool:
    if not isinstance(value, str):
        return False
    return value in _UNWRITTEN or bool(_HIDDEN.fullmatch(value) or _BLANKED.fullmatch(value))


def is_cut(value: Any) -> bool:
    """Return whether a span's value breaks off, or ends in a mark that says so."""
    return is_cut_data(value) or (isinstance(value, str) and bool(_CUT_MARK.search(value[-60:])))


def is_cut_data(value: Any) -> bool:
    """Return whether this is the beginning of JSON or a Python repr, without its end."""
    if not (isinstance(value, str) and len(value) >= _SHORTEST_CUT and _OPENING.match(value)):
        return False
    if decode(value) is not value:
        return False
    bare = _STRING.sub("", value)
    return bare.count("{") + bare.count("[") > bare.count("}") + bare.count("]")


def cut_at_limit(attributes: Iterable[Any]) -> set[str]:
    """Return the values that seem to have been cut by a limit on attributes' length."""
    texts = [value for value in attributes if isinstance(value, str)]
    limit = max(map(len, texts), default=0)
    longest = {text for text in texts if len(text) == limit}
    is_usual = limit >= _SMALLEST_LIMIT and (limit.bit_count() == 1 or limit % 1000 == 0)
    if is_usual and any(text[-1] not in '.!?"}]' for text in longest):
        return longest
    return longest if any(map(is_cut_data, longest)) else set()


def find_damage(trace: Trace, cut: set[str] | None = None) -> str | None:
    """Say what is wrong with the values that a case would keep. `cut` is for spans.

    In a chat log, a result that breaks off is what the model was really given.
    """
    values = [message.content for message in trace.history if message.role in ("user", "assistant")]
    for turn in trace.turns:
        values += (turn.input, turn.output)
        values += (value for call in turn.tool_calls or () for value in (call.args, call.result))
    if cut is not None and any(map(is_cut_data, values)):
        return CUT
    return damage_in(values, cut)


def damage_in(values: list[Any], cut: set[str] | None) -> str | None:
    """Say which of a tracer's marks these values have, if any."""
    if any(map(is_placeholder, values)):
        return _HID
    if any(_lacks_its_data(part) for value in values if isinstance(value, list) for part in value):
        return _NO_MEDIA
    texts = list(strings_in(values))
    if cut is None and not any(map("\n".join(texts).__contains__, _SIGNS)):
        return None
    for text in texts:
        if text in _UNWRITTEN or _HIDDEN.search(text):
            return _HID
        if any(mark in text for mark in _MEDIA):
            return _NO_MEDIA
        if "(litellm_truncated" in text:
            return CUT
        if cut is not None and (text in cut or _CUT_MARK.search(text[-60:])):
            return CUT
    return None


def _lacks_its_data(part: Any) -> bool:
    """Detect an image or a file of which the tracer kept only the type."""
    if not isinstance(part, dict) or part.get("type") not in ("blob", "binary"):
        return False
    return part.keys() <= {"type", "modality", "mime_type", "media_type"} and len(part) > 1
