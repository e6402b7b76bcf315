"""The code that runs beside an agent. At start-up it imports only the standard library."""
