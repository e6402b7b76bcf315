"""Other systems' files, to and from the model. One module a format."""
