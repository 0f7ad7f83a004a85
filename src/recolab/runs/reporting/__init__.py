"""From results to files, the report, loggers and comparisons."""
