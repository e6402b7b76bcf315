"""Work that goes on in a process of its own, and can be watched or picked up later."""
