"""`pull`: fetching what is new from a tracing service into a trace store."""
