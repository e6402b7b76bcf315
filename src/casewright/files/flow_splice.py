"""Rewriting the entries between brackets, in JSON and in YAML's flow style."""

from __future__ import annotations

import re
from itertools import pairwise

_COMMA = re.compile(r"\A((?:\s|#.*)*+),")
_LINE_REST = re.compile(r"[^\r\n]*+(?=[\r\n])|")


def rejoin(gaps: list[str], entries: list[tuple[int | None, str]]) -> tuple[str, list[str]]:
    """Return the text between the brackets, and the comments that belonged to entries now gone.

    `gaps` is what stood before, between and after the old entries, of which there was at least
    one. Each of `entries` has its old index, if it had one, and its text.
    """
    closing = len(gaps) - 1
    # A gap ends the line of the entry before it, and leads up to the entry after it.
    bare = [_COMMA.sub(r"\1", gap) for gap in gaps]
    tails = [gap[: skip(_LINE_REST, gap, 0)] for gap in bare]
    heads = [gap[len(tail) :] for gap, tail in zip(bare, tails, strict=True)]
    usual = _spacing(heads[-2]) if closing > 1 or "\n" in heads[0] else " "
    parts: list[str] = []
    for (left, _), (right, text) in pairwise([(-1, ""), *entries, (closing, "")]):
        if left is not None and right == left + 1:
            parts += gaps[left + 1], text
            continue
        tail = "" if left is None else tails[left + 1]
        head = usual if right is None else heads[right]
        if "#" not in head and right != closing and (left == -1 or right == 0):
            head = _spacing(heads[0]) if left == -1 else usual
        if "#" in tail and "\n" not in head:
            head = _spacing(heads[0 if left is None else left + 1])
        has_comma = left != -1 and (right != closing or bare[-1] != gaps[-1])
        parts += "," if has_comma else "", tail, head, text
    gone = sorted(set(range(closing)) - {index for index, _ in entries if index is not None})
    inside = "".join(parts)
    comments = [c for n in gone for c in re.findall(r"#[^\r\n]*", heads[n] + "\n" + tails[n + 1])]
    return inside if inside.strip() else "", comments


def _spacing(head: str) -> str:
    """Return the line break and indentation that `head` ends with."""
    return head[max(head.rfind("\n"), 0) :]


def skip(pattern: re.Pattern[str], text: str, position: int) -> int:
    """Return the position after whatever `pattern` matches there."""
    match = pattern.match(text, position)
    return match.end() if match else position
