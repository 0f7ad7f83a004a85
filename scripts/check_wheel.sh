#!/usr/bin/env bash
# Install a wheel of this checkout, or the given requirement, into a new environment with no extras,
# and run the main job from an empty folder. Settings after the first argument go to that job.
set -euo pipefail

checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"
export RECOLAB_CACHE="$work/cache"

"${PYTHON:-python3}" -m venv environment
requirement=${1:-wheel}
if [ "$requirement" = wheel ]; then
    environment/bin/pip wheel --quiet --no-deps --wheel-dir dist "$checkout"
    requirement=$(echo dist/*.whl)
fi
environment/bin/pip install --quiet --constraint "$checkout/requirements.txt" "$requirement"

environment/bin/recolab train hydra.run.dir=run "${@:2}"
environment/bin/recolab export experiment=tpc_encoder hydra.run.dir=shipped
ls run/{metrics.json,report.html,model.onnx,checkpoints/{best,last}.ckpt} shipped/model.onnx
if environment/bin/recolab evaluate experiment=jets 2>refusal; then exit 1; fi
grep 'pip install' refusal
