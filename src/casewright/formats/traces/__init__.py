"""Other systems' recordings as traces.

An envelope is how a file stores its records. A vocabulary is what a span's attributes mean.
"""

from casewright.formats.traces.assembly import trace_from_spans
from casewright.formats.traces.reading import ReadTrace, Unreadable, read_traces
from casewright.formats.traces.spans import Span

__all__ = ["ReadTrace", "Span", "Unreadable", "read_traces", "trace_from_spans"]
