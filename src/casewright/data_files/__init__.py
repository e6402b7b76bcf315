"""Data that casewright writes: SQL scripts, and files that are named by their hash."""
