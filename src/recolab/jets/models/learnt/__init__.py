"""Jets in which a small network binds each cell to a seed."""
