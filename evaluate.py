"""The same as `recolab evaluate`."""

from recolab.cli import main

if __name__ == "__main__":
    main("evaluate")
