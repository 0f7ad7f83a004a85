"""Ambiguity solving: from the track finder's candidates to one track for each particle."""
