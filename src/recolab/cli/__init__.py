"""The commands. This is the only package that composes configs or runs jobs with Hydra.

Here a "typed" setting is one that the user gave on the command line. A setting is "idle" if it has
no effect in the command at hand; a typed setting that is idle is an error.
"""

from recolab.cli.entry import main

__all__ = ["main"]
