"""Personal data in a case's `data`: reading its values, and writing a masked copy."""
