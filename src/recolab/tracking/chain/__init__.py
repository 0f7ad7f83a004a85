"""Everything that runs ACTS itself. These modules need the `acts` extra."""
