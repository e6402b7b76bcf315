"""The studio: pages over `project`, for people who never edit a suite file."""
