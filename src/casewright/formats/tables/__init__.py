"""Cases as rows of a spreadsheet, or as flat records in JSON and YAML."""
