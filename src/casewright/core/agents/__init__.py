"""How a suite names its agent."""
