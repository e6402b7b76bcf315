"""The places where trials are played: worker processes, threads or a cluster."""
