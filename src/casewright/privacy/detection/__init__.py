"""Recognising personal data, by its form, its key or the words around it."""
