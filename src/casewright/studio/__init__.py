"""The studio: local web pages for people who never edit a suite file."""
