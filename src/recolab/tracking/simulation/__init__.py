"""Sample events from the real ACTS chain. Making them needs the `acts` extra."""
