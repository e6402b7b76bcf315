"""Taking one customer's rows from a live database, as the data of a case."""
