"""Recording and replaying an agent's model calls, whatever carries them."""
