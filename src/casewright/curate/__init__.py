"""Build and tidy suites. These functions return new values; none writes or prints."""
