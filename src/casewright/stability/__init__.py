"""`suite stabilize`: learning from repeated runs what a new case should expect."""
