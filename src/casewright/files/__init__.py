"""Bytes on disk to JSON values with positions, and back, atomically."""
