"""Evaluators of a track finder, the scores that they report, and pictures of tracks."""
