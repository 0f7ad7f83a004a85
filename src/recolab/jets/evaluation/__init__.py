"""The sections of a jet report, each a `Study` with the measures that it needs."""
