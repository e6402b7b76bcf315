"""Making cases from traces, feedback, tables and earlier runs."""
