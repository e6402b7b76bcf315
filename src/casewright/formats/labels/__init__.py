"""Labelled answers as plain rows, and as other tools write them."""

from casewright.formats.labels.agenticlens import labelled_set_in as read_foreign_labels

__all__ = ["read_foreign_labels"]
