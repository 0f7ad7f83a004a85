# No logger. The run folder has the history and every result all the same.
