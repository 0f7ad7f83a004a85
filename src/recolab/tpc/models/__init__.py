"""Networks that take raw hits and give an embedding for each event."""
