"""The trace store: what `collect` has received and `pull` has fetched, raw and private."""
