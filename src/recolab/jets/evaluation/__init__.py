"""The evaluators, each of which makes one section of the report, and what they share."""
