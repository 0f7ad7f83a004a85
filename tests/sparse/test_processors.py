"""The tiles of processors with fewer instructions than this one."""

import os
import subprocess
import sys
from pathlib import Path

AVX2 = "+sse2,+sse3,+ssse3,+sse4.1,+sse4.2,+avx,+avx2,+fma"


def test_avx2():
    tests = (
        "test_products.py::test_small_events",
        "test_rounding.py::test_the_products_are_those_of_the_rounded_numbers",
    )
    older = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": AVX2}
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", *(str(Path(__file__).parent / t) for t in tests)],
        env=os.environ | older,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout
    assert "skipped" not in done.stdout
