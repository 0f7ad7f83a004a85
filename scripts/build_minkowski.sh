#!/usr/bin/env bash
# Build MinkowskiEngine 0.5.4 for the CPU and install it into .venv (or the environment given).
# Needs g++ and OpenBLAS's headers (Debian: libopenblas-dev). Takes about two minutes.
set -euo pipefail

PATH="$(realpath "${1:-.venv}")/bin:$PATH" # its setup.py calls whichever pip comes first
if python -c "import MinkowskiEngine" 2>/dev/null; then
    echo "MinkowskiEngine is installed already."
    exit
fi

work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"

# pip cannot even download the package: it would run setup.py, which fails without the flags below.
pip install --quiet unearth==0.19.0
unearth MinkowskiEngine==0.5.4 --download . >/dev/null
echo "b1879c00d0b0b1d30ba622cce239886a7e3c78ee9da1064cdfe2f64c2ab15f94  MinkowskiEngine-0.5.4.tar.gz" |
    sha256sum --check --quiet
tar xzf MinkowskiEngine-0.5.4.tar.gz
cd MinkowskiEngine-0.5.4

# Python 3.10 dropped collections.Sequence.
find MinkowskiEngine -name '*.py' -exec sed -i \
    -e 's/^from collections import Sequence$/from collections.abc import Sequence/' \
    -e 's/^from collections import Sequence, /from collections.abc import Sequence\nfrom collections import /' {} +

# One translation unit parses torch's headers once instead of thirteen times.
for name in math_functions_cpu coordinate_map_manager convolution_cpu convolution_transpose_cpu \
    local_pooling_cpu local_pooling_transpose_cpu global_pooling_cpu broadcast_cpu pruning_cpu \
    interpolation_cpu quantization direct_max_pool; do
    echo "#include \"../src/$name.cpp\""
done >pybind/whole.cpp
echo '#include "minkowski.cpp"' >>pybind/whole.cpp
sed -i -e 's|sources=\[.*|sources=["pybind/whole.cpp"],|' -e 's|CC_FLAGS += \["-O3"\]|CC_FLAGS += ["-O3", "-g0"]|' setup.py

python setup.py bdist_wheel --cpu_only --blas=openblas >build.log 2>&1 || {
    tail -n 40 build.log
    exit 1
}
pip install --quiet --no-deps dist/*.whl
python -W ignore -c "import MinkowskiEngine; print('Installed MinkowskiEngine', MinkowskiEngine.__version__)"
