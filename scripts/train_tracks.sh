#!/usr/bin/env bash
# Train the shipped track solver in $1/tracks, on the events of $1/chains: a few minutes.
# $2 is the folder `odd` of the reference data. Further arguments go to `recolab train`.
# The chains with loose track finding give the cleaner its fakes. The GenericDetector's three large
# chains, with seeds under 100, would swamp those, and are left out.
set -euo pipefail
folder=${1:?Give a folder}

"$(dirname "$0")/simulate_chains.sh" "$folder/chains" "${2:-}"
recolab train experiment=tracks "data.path=$folder/chains/*/s???/events/*" "hydra.run.dir=$folder/tracks" \
    task.cleaning_loss=0.0003 data.validation_fraction=0.5 data.batch_size=512 trainer.max_epochs=20 "${@:3}"
