#!/usr/bin/env bash
# Install Spyral, the AT-TPC's standard analysis, into an environment of its own in $1, since it
# needs an older NumPy. Versions 1.1.0 to 1.1.2 cannot save their estimates, whatever the input.
set -euo pipefail
folder=${1:?Give a folder}

python3 -m venv "$folder"
# Later versions of spyral-utils have no wheel, and need Eigen to compile.
"$folder/bin/pip" install --quiet attpc_spyral==1.0.0 spyral-utils==2.0.0 \
    lmfit==1.3.4 numba==0.68.1 numpy==2.1.3 polars==2.2.0 scikit-learn==1.9.1
