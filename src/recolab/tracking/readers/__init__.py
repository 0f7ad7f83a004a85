"""From ACTS's CSV files, or a DataFrame with their columns, to an event's tracks or seeds."""
