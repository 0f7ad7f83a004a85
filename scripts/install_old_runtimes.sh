#!/usr/bin/env bash
# Install old releases of ONNX Runtime into $1, for tests/test_old_runtimes.py. Needs micromamba.
# Further arguments name the releases. By default they are the two oldest that the manual names,
# and the first and the last that Spack offers.
set -euo pipefail
folder=${1:?Give a folder}
shift
(($#)) || set -- 1.12.0 1.14.0 1.17.0 1.19.2

# The oldest has no wheel for a newer Python, and most were built for NumPy 1.
python=$folder/python/bin/python
[[ -x $python ]] ||
    micromamba create --yes --quiet --prefix "$folder/python" --channel conda-forge python=3.10 pip
"$python" -m pip install --quiet numpy==1.26.4
for release in "$@"; do
    "$python" -m pip install --quiet --no-deps --upgrade --target "$folder/releases/$release" \
        "onnxruntime==$release"
done
