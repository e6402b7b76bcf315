"""Production traces as conversations: grouping them into sessions, and sampling them."""
