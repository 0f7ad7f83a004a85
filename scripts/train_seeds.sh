#!/usr/bin/env bash
# Train the shipped seed filter in $1/seeds, on the events of $1/chains: about 10 minutes of one core.
# $2 is the folder `odd` of the reference data. Further arguments go to `recolab train`.
set -euo pipefail
folder=${1:?Give a folder}

"$(dirname "$0")/simulate_chains.sh" "$folder/chains" "${2:-}"
recolab train experiment=seeds "data.path=$folder/chains/all/*/events/*" "hydra.run.dir=$folder/seeds" \
    start_from_shipped=never task.confidence=0.8 data.validation_fraction=0.15 \
    optimizer.lr=0.006 optimizer.weight_decay=0.15 \
    trainer.max_epochs=20 +trainer.check_val_every_n_epoch=20 "${@:3}"
