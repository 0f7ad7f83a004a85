"""Runs the commands as `python -m recolab`."""

from recolab.cli import main

main()
