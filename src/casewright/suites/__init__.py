"""Suite files: loading, validating, editing, masking, approving and exporting them."""
