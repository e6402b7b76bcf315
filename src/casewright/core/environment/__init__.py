"""What a case says of the world around the agent: who answers its calls, and how."""
