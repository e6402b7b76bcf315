"""Mutation testing for suites: damage a passing trace, and see whether a check notices."""
