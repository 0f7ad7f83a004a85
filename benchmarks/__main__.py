"""`make bench`: every speed ratio, as the peer's time over ours, into outputs/bench.json.

`python -m benchmarks sparse jets` runs only those parts.
"""

import importlib
import json
import sys
from pathlib import Path

from recolab.atomic import write_text

PARTS = ("sparse", "tpc_tracks", "tracking", "jets")

if __name__ == "__main__":
    ratios: dict[str, float] = {}
    for part in sys.argv[1:] or PARTS:
        ratios |= importlib.import_module(f"benchmarks.{part}").measure()
    write_text(Path("outputs/bench.json"), json.dumps(ratios, indent=2) + "\n", replace=True)
    print("\nThe peer's time over ours:")
    for name, ratio in ratios.items():
        print(f"  {name:<48}{ratio:9.3g}")
