"""Files of cases to import: spreadsheets, and records in JSON or YAML."""
