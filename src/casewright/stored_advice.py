"""Advice that ends up inside plain text: a warning, a trial's reason, a skipped record's reason.

Reports and the history store that text in the command line's words, so a front end cannot ask it
for its options as it asks a `Problem`. It looks for the pieces in `ALL` instead.
"""

from __future__ import annotations

from casewright.errors import Advice

# Runs and comparisons.
MARK_TOOLS = Advice("mark them with @casewright.tool, or run with {}", tools="live")
MARK_OBSERVED_TOOL = Advice(
    "mark it with @casewright.tool, list it under `tools.live`, or run with {}", tools="live"
)
PASS_ADDRESS = Advice("pass an address with {}", agent=...)
RENEW_QUARANTINE = Advice("renew or lift it with `casewright suite quarantine`")
MERGE_SHARDS = Advice("`casewright merge` joins the shards into a whole run")
RETRY_WITH_BASELINE = Advice("`run --baseline` runs such cases again.")
REPEAT_BASELINE = Advice("Make it with {}.", repetitions=3)
REFRESH_BASELINE = Advice("`casewright baseline SUITE --save FILE` adds new and changed cases.")
ALLOW_REMOVED = Advice("if that is meant, pass {}", allow_removed=True)
REMOVAL_IS_MEANT = Advice("If that is meant, pass {} or make a new baseline.", allow_removed=True)
MORE_EXTRA_TRIALS = Advice("A higher {} would settle it.", max_extra_trials=...)
NAME_A_SIMULATOR = Advice(
    "add `simulator: openai:gpt-4o-mini` to the suite, or name a model as its judge"
)
EDIT_THE_CHECK = Advice("if the check is wrong now, change it with `casewright suite update-case`")

# Making cases.
KEEP_FAILED = Advice("{} makes it a draft", keep_failed=True)
GIVE_OUTCOME = Advice(
    "or give its right outcome with {} and {} or {}", trace="ID", no_effects=True, effect=...
)
INCLUDE_OUTPUT = Advice("{} expects its reply", include_output=True)
CONVERT_ALONE = Advice("{} converts it alone", sessions=False)
PER_TURN = Advice("{} makes a case of each turn that matters", per_turn=True)
GIVE_TRACE = Advice("give the trace with {}", traces=...)
LIST_DUPLICATES = Advice("`casewright suite dedupe` lists them")
SHOW_CONFLICTS = Advice("`casewright suite dedupe` shows them")
NAME_DECIMAL = Advice("say which mark is decimal with {}", decimal=("point", "comma"))
NAME_DATE_ORDER = Advice("say which with {}", date_order=("dmy", "mdy"))
GIVE_SIMULATOR = Advice("give {} to have a model answer it", simulator=...)
GIVE_IDS = Advice("give the real one with {}", ids=...)
KEEP_MADE_UP_DATA = Advice(
    "if the data is made up, set `allow_pii` on the case, list the value under `masking.allow` or "
    "pass {}",
    mask=False,
)

# Audits.
ADD_JUDGED = Advice("add {}", judged=True)
REPEAT_FIRST = Advice("run with {} first, to leave out what the agent varies", repetitions=3)
RAISE_SIMILARITY = Advice("raise {} to tell kinds apart", similarity=...)
DRAFT_FAILED_RUNS = Advice("`suite from-traces --keep-failed` makes drafts of them")

ALL = [value for value in list(globals().values()) if isinstance(value, Advice)]
