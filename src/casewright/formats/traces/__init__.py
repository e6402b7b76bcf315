"""Other systems' recordings as traces.

An envelope is how a file stores its records. A vocabulary is what a span's attributes mean.
"""

from casewright.formats.traces.reading import ReadTrace, Unreadable, read_traces

__all__ = ["ReadTrace", "Unreadable", "read_traces"]
