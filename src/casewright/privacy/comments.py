"""Personal data in the comments of a YAML file, which masking leaves to their author."""

from __future__ import annotations

import re
from bisect import bisect_right

from casewright.privacy.masker import PIIMasker

_HASH = re.compile(r"(?<!\S)#")


def scan_comments(text: str, masker: PIIMasker) -> list[tuple[int, str]]:
    """Return the line and kind of each finding in the comments of the valid YAML `text`."""
    import yaml

    if "#" not in text:
        return []
    # A block's first line holds only its indicator, and perhaps a comment.
    scalars = [
        (
            (token.start_mark.line + 1, 0)
            if token.style in ("|", ">")
            else (token.start_mark.line, token.start_mark.column),
            (token.end_mark.line, token.end_mark.column),
        )
        for token in yaml.scan(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        if isinstance(token, yaml.ScalarToken)
    ]
    found = []
    for number, line in enumerate(re.split("\r\n|[\r\n\x85\u2028\u2029]", text)):
        for mark in _HASH.finditer(line):
            here = number, mark.start()
            before = bisect_right(scalars, here, key=lambda scalar: scalar[0])
            if not before or scalars[before - 1][1] <= here:
                found += [(number + 1, f.kind) for f in masker.scan_value(line[mark.end() :])]
                break
    return found
