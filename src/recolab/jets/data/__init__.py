"""The containers of events and jets, and what is computed from events with no jet algorithm."""
