"""What an agent calls in production: `trace()` and `assign()`."""
