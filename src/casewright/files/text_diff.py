"""A unified diff in time that grows with the text. `difflib` alone is quadratic on bulk edits."""

from __future__ import annotations

from collections import Counter
from difflib import Match, SequenceMatcher

_MOST_PAIRS = 250_000


def unified_diff(old: str, new: str, old_name: str, new_name: str) -> str:
    a, b = (text.replace("\r\n", "\n").removesuffix("\n").split("\n") for text in (old, new))
    lines = []
    for hunk in _Matcher(a, b).get_grouped_opcodes():
        (_, i, _, j, _), (_, _, i_end, _, j_end) = hunk[0], hunk[-1]
        lines.append(f"@@ -{i + 1},{i_end - i} +{j + 1},{j_end - j} @@")
        for kind, i, i_end, j, j_end in hunk:
            lines += ((" " if kind == "equal" else "-") + line for line in a[i:i_end])
            lines += ("+" + line for line in b[j:j_end] if kind != "equal")
    return "\n".join([f"--- {old_name}", f"+++ {new_name}", *lines, ""]) if lines else ""


def whole_file_diff(text: str, name: str, is_new: bool) -> str:
    """Return the diff that creates a file, or that removes it."""
    if not (lines := text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []):
        return ""
    if is_new:
        head = f"--- /dev/null\n+++ {name}\n@@ -0,0 +1,{len(lines)} @@\n"
    else:
        head = f"--- {name}\n+++ /dev/null\n@@ -1,{len(lines)} +0,0 @@\n"
    return head + "".join(f"{'+' if is_new else '-'}{line}\n" for line in lines)


class _Matcher(SequenceMatcher[str]):
    """A matcher that first pairs the lines that each side has once, such as ids."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__()
        self._old, self._new = old, new

    def get_matching_blocks(self) -> list[Match]:
        old, new = self._old, self._new
        in_old, in_new = Counter(old), Counter(new)
        places = {line: n for n, line in enumerate(new) if in_old[line] == in_new[line] == 1}
        blocks: list[Match] = []
        i = j = 0
        for index, line in enumerate(old):
            if (place := places.get(line, -1)) >= j:
                blocks += *self._between(i, index, j, place), Match(index, place, 1)
                i, j = index + 1, place + 1
        joined = [Match(0, 0, 0)]
        for block in (*blocks, *self._between(i, len(old), j, len(new))):
            a, b, size = joined[-1]
            if (a + size, b + size) == block[:2]:
                joined[-1] = Match(a, b, size + block.size)
            else:
                joined.append(block)
        return [*joined, Match(len(old), len(new), 0)]

    def _between(self, i: int, i_end: int, j: int, j_end: int) -> list[Match]:
        old, new = self._old[i:i_end], self._new[j:j_end]
        if old == new:
            return [Match(i, j, len(old))]
        if len(old) * len(new) > _MOST_PAIRS:
            return []
        found = SequenceMatcher(None, old, new).get_matching_blocks()
        return [Match(i + a, j + b, size) for a, b, size in found if size]
