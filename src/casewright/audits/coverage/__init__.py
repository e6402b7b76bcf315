"""What production does that a suite has no case for. No I/O."""
