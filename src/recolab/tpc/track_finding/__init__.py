"""From events to hits: which are noise, which track each is on, and where the tracks start."""
