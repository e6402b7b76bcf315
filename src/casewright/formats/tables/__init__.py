"""Reading spreadsheets and delimited text as rows, cells and columns."""
