"""One module for each `casewright suite` command, named for it."""
