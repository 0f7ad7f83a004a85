"""Our models as algorithms in ACTS's Sequencer. These modules need the `acts` extra."""
