"""From ACTS's files, or a DataFrame, to candidates and training examples."""
