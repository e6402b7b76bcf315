"""The command line. It parses, calls one operation and prints."""
