"""Build and tidy suites.

Functions that take a `Suite` return a new value, and never write or print. Those that take a path
or a `Destination` write files, and mask new cases by default.
"""

from casewright.authoring.fault_cases import generate_fault_cases as generate_fault_cases
from casewright.authoring.generate import generate_suites as generate_suites
from casewright.cases.diff import diff_suites as diff_suites
from casewright.cases.duplicates import drop_duplicates as drop_duplicates
from casewright.cases.duplicates import find_conflicts as find_conflicts
from casewright.cases.duplicates import find_duplicates as find_duplicates
from casewright.cases.edits import add_case as add_case
from casewright.cases.edits import disable_cases as disable_cases
from casewright.cases.edits import duplicate_case as duplicate_case
from casewright.cases.edits import duplicate_cases as duplicate_cases
from casewright.cases.edits import enable_cases as enable_cases
from casewright.cases.edits import remove_cases as remove_cases
from casewright.cases.edits import rename_case as rename_case
from casewright.cases.edits import tag_cases as tag_cases
from casewright.cases.edits import update_case as update_case
from casewright.cases.filter import filter_suite as filter_suite
from casewright.cases.paraphrases import find_paraphrases as find_paraphrases
from casewright.cases.quarantine import lift_quarantine as lift_quarantine
from casewright.cases.quarantine import quarantine_cases as quarantine_cases
from casewright.cases.review import review_cases as review_cases
from casewright.cases.splits import assign_splits as assign_splits
from casewright.cases.summary import summarize_suite as summarize_suite
from casewright.cases.tool_renames import rename_tool as rename_tool
from casewright.cases.variations import generate_variations as generate_variations
from casewright.cases.variations import vary_case as vary_case
from casewright.extraction.extract import CustomerRows as CustomerRows
from casewright.extraction.into_case import extract_data as extract_data
from casewright.formats.feedback import Feedback as Feedback
from casewright.formats.tables.options import ImportOptions as ImportOptions
from casewright.formats.traces import read_traces as read_traces
from casewright.ingest.add_cases import Destination as Destination
from casewright.ingest.add_cases import add_cases as add_cases
from casewright.ingest.convert_files import suite_from_feedback as suite_from_feedback
from casewright.ingest.convert_files import suite_from_traces as suite_from_traces
from casewright.ingest.from_feedback import case_from_feedback as case_from_feedback
from casewright.ingest.from_feedback import cases_from_feedback as cases_from_feedback
from casewright.ingest.from_run import suite_from_run as suite_from_run
from casewright.ingest.from_traces import cases_from_runs as cases_from_runs
from casewright.ingest.import_file import import_cases as import_cases
from casewright.ingest.import_file import import_file as import_file
from casewright.ingest.import_file import import_suite as import_suite
from casewright.ingest.incident import suite_from_incident as suite_from_incident
from casewright.ingest.incident_case import RightOutcome as RightOutcome
from casewright.ingest.list_traces import list_traces as list_traces
from casewright.ingest.trace_case import TraceOptions as TraceOptions
from casewright.ingest.trace_case import case_from_run as case_from_run
from casewright.runs.acceptance.accept import accept_run as accept_run
from casewright.shrinking.shrink import shrink_case as shrink_case
from casewright.stability.stabilize import stabilize_suite as stabilize_suite
from casewright.suites.edit_snapshots import add_snapshot_call as add_snapshot_call
from casewright.suites.edit_snapshots import drop_snapshot_call as drop_snapshot_call
from casewright.suites.edit_snapshots import set_snapshot_call as set_snapshot_call
from casewright.suites.edit_snapshots import snapshot_calls as snapshot_calls
from casewright.suites.edit_stubs import remove_stubs as remove_stubs
from casewright.suites.edit_stubs import set_stub as set_stub
from casewright.suites.export import export_suite as export_suite
from casewright.suites.layout import cases_to_file as cases_to_file
from casewright.suites.layout import cases_to_folder as cases_to_folder
from casewright.suites.move_cases import move_cases as move_cases
from casewright.suites.version_conflicts import resolve_versions as resolve_versions
from casewright.traces.sampling import TraceFilter as TraceFilter

__all__ = [name for name in dir() if not name.startswith("_")]
