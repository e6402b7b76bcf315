"""The targets of scripts/fuzz.py.

A target is a generator function. It sets up what it needs in the working folder, and yields the
function that tries one file, with a list of seeds. A seed is a value, or a suffix and its bytes.
"""
