"""Labelled answers, and judges' recorded verdicts, as other tools write them."""
