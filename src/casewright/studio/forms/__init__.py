"""Cases and checks as forms. Whatever a person leaves alone is read back exactly as it was."""
