"""The commands. This is the only package that sees Hydra."""

from recolab.cli.entry import main

__all__ = ["main"]
