"""Requests for human approval: seeing them, and answering them for a case."""
