"""Taking a run's behaviour as the expected one, after an intended change."""
