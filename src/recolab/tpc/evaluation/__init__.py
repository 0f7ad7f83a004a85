"""The evaluators of event networks, and the tables and figures of their reports.

Each evaluator is a frozen dataclass of its settings, which is called with a network and a source
and returns a section of the report: `Overview`, `Classification`, `Probe`, `SavedProbe`,
`Regression` and `Search`. The functions beside them do the same for `Events` in Python.
`run_summary` makes the report of `predict`.
"""
