"""`run --model-calls`: recording a run's model calls, and replaying them."""
