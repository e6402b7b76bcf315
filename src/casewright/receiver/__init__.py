"""`collect`: receiving OTLP and users' feedback into a trace store."""
