"""Build and tidy suites.

The modules of this package take values and return new ones, and never write or print. The public
names also include the operations on files that are made of them, which mask by default.
"""

from typing import TYPE_CHECKING

from casewright.lazy import loader

if TYPE_CHECKING:
    from casewright.curate.differences import diff_suites as diff_suites
    from casewright.curate.duplicates import drop_duplicates as drop_duplicates
    from casewright.curate.duplicates import find_conflicts as find_conflicts
    from casewright.curate.duplicates import find_duplicates as find_duplicates
    from casewright.curate.edits import add_case as add_case
    from casewright.curate.edits import disable_cases as disable_cases
    from casewright.curate.edits import duplicate_case as duplicate_case
    from casewright.curate.edits import enable_cases as enable_cases
    from casewright.curate.edits import remove_cases as remove_cases
    from casewright.curate.edits import rename_case as rename_case
    from casewright.curate.edits import review_cases as review_cases
    from casewright.curate.edits import tag_cases as tag_cases
    from casewright.curate.edits import update_case as update_case
    from casewright.curate.feedback import case_from_feedback as case_from_feedback
    from casewright.curate.feedback import cases_from_feedback as cases_from_feedback
    from casewright.curate.from_traces import cases_from_runs as cases_from_runs
    from casewright.curate.importing import import_cases as import_cases
    from casewright.curate.importing import import_suite as import_suite
    from casewright.curate.inspecting import filter_suite as filter_suite
    from casewright.curate.inspecting import summarize_suite as summarize_suite
    from casewright.curate.paraphrases import find_paraphrases as find_paraphrases
    from casewright.curate.quarantine import lift_quarantine as lift_quarantine
    from casewright.curate.quarantine import quarantine_cases as quarantine_cases
    from casewright.curate.sampling import TraceFilter as TraceFilter
    from casewright.curate.splits import assign_splits as assign_splits
    from casewright.curate.trace_cases import TraceOptions as TraceOptions
    from casewright.curate.trace_cases import case_from_run as case_from_run
    from casewright.curate.variations import generate_variations as generate_variations
    from casewright.curate.variations import vary_case as vary_case
    from casewright.formats.feedback import Feedback as Feedback
    from casewright.formats.tables.options import ImportOptions as ImportOptions
    from casewright.formats.traces import read_traces as read_traces
    from casewright.project.adding import Destination as Destination
    from casewright.project.adding import add_cases as add_cases
    from casewright.project.converting import list_traces as list_traces
    from casewright.project.converting import suite_from_feedback as suite_from_feedback
    from casewright.project.converting import suite_from_traces as suite_from_traces
    from casewright.project.exporting import export_suite as export_suite
    from casewright.project.freezing import suite_from_run as suite_from_run
    from casewright.project.generating import generate_suites as generate_suites
    from casewright.project.importing import import_file as import_file
    from casewright.project.moving import move_cases as move_cases

_HOMES = {
    "Destination": "project.adding",
    "Feedback": "formats.feedback",
    "ImportOptions": "formats.tables.options",
    "TraceFilter": "curate.sampling",
    "TraceOptions": "curate.trace_cases",
    "add_case": "curate.edits",
    "add_cases": "project.adding",
    "assign_splits": "curate.splits",
    "case_from_feedback": "curate.feedback",
    "case_from_run": "curate.trace_cases",
    "cases_from_feedback": "curate.feedback",
    "cases_from_runs": "curate.from_traces",
    "diff_suites": "curate.differences",
    "disable_cases": "curate.edits",
    "drop_duplicates": "curate.duplicates",
    "duplicate_case": "curate.edits",
    "enable_cases": "curate.edits",
    "export_suite": "project.exporting",
    "filter_suite": "curate.inspecting",
    "find_conflicts": "curate.duplicates",
    "find_duplicates": "curate.duplicates",
    "find_paraphrases": "curate.paraphrases",
    "generate_suites": "project.generating",
    "generate_variations": "curate.variations",
    "import_cases": "curate.importing",
    "import_file": "project.importing",
    "import_suite": "curate.importing",
    "lift_quarantine": "curate.quarantine",
    "list_traces": "project.converting",
    "move_cases": "project.moving",
    "quarantine_cases": "curate.quarantine",
    "read_traces": "formats.traces",
    "remove_cases": "curate.edits",
    "rename_case": "curate.edits",
    "review_cases": "curate.edits",
    "suite_from_feedback": "project.converting",
    "suite_from_run": "project.freezing",
    "suite_from_traces": "project.converting",
    "summarize_suite": "curate.inspecting",
    "tag_cases": "curate.edits",
    "update_case": "curate.edits",
    "vary_case": "curate.variations",
}
__all__ = list(_HOMES)


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:
    __getattr__ = loader(__name__, _HOMES)
