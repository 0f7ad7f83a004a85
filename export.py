"""The same as `recolab export`."""

from recolab.cli import main

if __name__ == "__main__":
    main("export")
