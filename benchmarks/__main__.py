"""`make bench`: every speed ratio, as the peer's time over ours, into outputs/bench.json.

`python -m benchmarks sparse jets` runs only those parts.
"""

import importlib
import json
import platform
import sys
from pathlib import Path

from llvmlite import binding

from recolab.atomic import write_text

PARTS = ("sparse", "cores", "commands", "tpc_tracks", "excitation", "tracking", "jets")


def processor() -> str:
    """Virtual machines hide the model's name, and LLVM still knows its design."""
    features = binding.get_host_cpu_features()
    known = [name for name in ("avx2", "avx512f", "avx512vnni", "avxvnni") if features.get(name)]
    return f"{binding.get_host_cpu_name()} ({', '.join(known) or platform.machine()})"


if __name__ == "__main__":
    ratios: dict[str, float] = {}
    for part in sys.argv[1:] or PARTS:
        ratios |= importlib.import_module(f"benchmarks.{part}").measure()
    content = {"processor": processor(), **ratios}
    write_text(Path("outputs/bench.json"), json.dumps(content, indent=2) + "\n", replace=True)
    print(f"\nThe peer's time over ours, on {content['processor']}:")
    print("(cores/ compares us with ourselves: two_jobs and beside_busy are better when lower)")
    for name, ratio in ratios.items():
        print(f"  {name:<48}{ratio:9.3g}")
