"""Today's date and time in a prompt, which would otherwise outdate a recording by the next day."""

from __future__ import annotations

import re
from datetime import UTC, datetime, timedelta
from functools import cached_property

_FORMATS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y"),
    *("%B %d, %Y", "%b %d, %Y", "%B %d %Y", "%b %d %Y", "%d %B %Y", "%d %b %Y"),
)
_TIME = (
    r"(?:(?:T|,? (?:at )?)(?P<hour>\d\d?):(?P<minute>\d\d)(?::\d\d(?:\.\d+)?)?"
    r"(?: ?(?P<half>[AP]M))?(?:Z|[+-]\d\d:?\d\d)?)?"
)
#: How long before or after a trial's start a time of day still counts as the clock's.
_NEAR = timedelta(minutes=15)


class Today:
    """Finds the day of a recording and the day of its replay, as prompts usually spell them."""

    def __init__(self, recorded_at: str) -> None:
        self._recorded_at = recorded_at

    @cached_property
    def _moments(self) -> list[datetime]:
        local = datetime.fromisoformat(self._recorded_at), datetime.now().astimezone()
        return [*local, *(moment.astimezone(UTC) for moment in local)]

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        spellings = {
            moment.strftime(weekday + form)
            for moment in self._moments
            for form in _FORMATS
            for weekday in ("", "%A, ", "%A ", "%a, ", "%a ")
        }
        spellings |= {re.sub(r"\b0", "", spelling) for spelling in spellings}
        days = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))
        weekdays = "|".join({moment.strftime("%A") for moment in self._moments})
        return re.compile(rf"(?<![\w/.-])(?P<day>(?:{days})(?: \((?:{weekdays})\))?){_TIME}")

    def blanked(self, text: str) -> str:
        """Return the text with one word for both days, and for the time of day if it is theirs."""
        return self._pattern.sub(self._blank, text)

    def _blank(self, match: re.Match[str]) -> str:
        if match["hour"]:
            hour = int(match["hour"])
            if match["half"]:
                hour = hour % 12 + 12 * (match["half"] == "PM")
            time = timedelta(hours=hour, minutes=int(match["minute"]))
            clocks = (timedelta(hours=each.hour, minutes=each.minute) for each in self._moments)
            if any(abs(time - clock) <= _NEAR for clock in clocks):
                return "[now]"
        return "[today]" + match[0][len(match["day"]) :]
