"""The same as `recolab train`."""

from recolab.cli import main

if __name__ == "__main__":
    main("train")
