"""Our models inside a Sequencer. These modules need the `acts` extra."""
