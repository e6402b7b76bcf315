"""Playing trials where the agent is: the worker process and the conversation loop."""
