"""Comparing runs, and the gate that tells a regression from noise."""
