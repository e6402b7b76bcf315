"""The command line. A command parses its options, calls one operation and prints the result.

Each command is the module of its name under `commands/`, whose docstring says where the work is.
"""
