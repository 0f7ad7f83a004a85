"""Input that several fields share: paths, tables and the cache."""
