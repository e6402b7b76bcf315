"""The `casewright suite` commands whose names end in `-case`."""
