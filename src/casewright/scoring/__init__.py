"""From a trace to a scored trial."""
