"""Versions that another tool approved, read as ours."""

from casewright.formats.versions.agenticlens import is_record as is_foreign_version
from casewright.formats.versions.agenticlens import version_in as read_foreign_version

__all__ = ["is_foreign_version", "read_foreign_version"]
