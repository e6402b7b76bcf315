"""Sizes past which input is refused. `docs/reference/limits.md` states them for users."""

MB = 1024 * 1024
GB = 1024 * MB

#: The memory that reading one file, line or trace may take, unless the user allows more.
DEFAULT_MEMORY_GB = 2
#: A file that has to be parsed in one piece, and one line of a JSON Lines file.
MAX_DOCUMENT_BYTES = 256 * MB
#: Reports and versions may be larger than the files that they came from.
MAX_REPORT_BYTES = 2048 * MB
#: Reading a file a line at a time stops at so many problems.
MAX_PROBLEMS = 1_000
#: Lists and maps inside one another in a file.
MAX_DOCUMENT_DEPTH = 128
#: Values that YAML aliases may add to a file, and the characters in them.
MAX_ALIAS_VALUES = 2_000_000
MAX_ALIAS_CHARACTERS = 64 * MB

#: Lists and maps inside one another in an input, an answer or a tool's data. A report wraps
#: these in levels of its own, and must still open.
MAX_VALUE_DEPTH = 64
#: One answer, or one tool call's arguments or result.
MAX_VALUE_BYTES = 8 * MB
#: All that one trial records.
MAX_TRACE_BYTES = 32 * MB
#: What one trial prints.
MAX_PRINTED_BYTES = 10 * MB

#: One file or folder under `data`, of which each trial gets a copy.
MAX_DATA_BYTES = 1024 * MB
MAX_DATA_FILES = 20_000
#: The rows that one trial changes in a copy, and those that one `state` query gives.
MAX_STATE_ROWS = 10_000
#: One source of data that is scanned or masked.
MAX_SCANNED_DATA_BYTES = 32 * MB
#: What is taken from a live database for one case, and how long one query of it may last.
MAX_EXTRACTED_ROWS = 10_000
MAX_EXTRACTED_BYTES = 8 * MB
MAX_EXTRACTION_QUERY_S = 30

#: Tests that the lists in one imported test's vars may multiply into.
MAX_EXPANDED_TESTS = 10_000

#: One file that is uploaded to the studio, and one of its forms.
MAX_UPLOAD_BYTES = 100 * MB
MAX_FORM_BYTES = 32 * MB

#: One request to `collect`, after decompression, and the spans or log records in it.
MAX_EXPORT_BYTES = 64 * MB
MAX_EXPORT_ITEMS = 100_000
#: One request of users' feedback.
MAX_FEEDBACK_BYTES = 1 * MB

MAX_REPETITIONS = 10_000
MAX_CONCURRENCY = 5_000
MAX_TIMEOUT_S = 86_400
#: A fault's delay, and the wait that its rate limit asks for.
MAX_FAULT_DELAY_S = 300
#: What one `generate` makes, and the questions or personas that it has a model propose.
MAX_GENERATED_CASES = 10_000
MAX_PROPOSALS = 100

#: All that a judge or a simulated user is sent at once. Nothing is cut to fit.
MAX_PROMPT_CHARACTERS = 1_000_000
#: A `Retry-After` that a judge or a simulated user will wait out.
MAX_RETRY_WAIT_S = 300
