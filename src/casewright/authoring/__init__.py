"""Writing new cases with the live agent: in a chat, or from questions."""
