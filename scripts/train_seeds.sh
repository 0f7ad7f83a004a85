#!/usr/bin/env bash
# Simulate the shipped seed filter's events into the new folder $1, and train it in $1/run.
# Needs the acts extra, and about 15 minutes of one core.
set -euo pipefail
folder=${1:?Give a new folder}

while read -r field min_pt pileup resolution events seed; do
    recolab simulate experiment=seeds logger=none "hydra.run.dir=$folder/chains/s$seed" \
        data.simulation.{field="$field",min_pt="$min_pt",pileup="$pileup"} \
        data.simulation.{resolution="$resolution",events="$events",seed="$seed"}
done <<CHAINS
4 1.0 40 coarse 6 101
2 0.4 20 coarse 4 102
3 0.6 40 odd 4 103
1.5 0.5 30 odd 4 104
4 0.4 20 odd 4 105
1.5 1.0 40 coarse 6 106
2.5 0.8 100 coarse 3 107
2 0.5 80 coarse 3 108
3.5 0.5 10 coarse 6 109
3 1.5 60 odd 4 110
4 0.7 100 odd 3 111
2 1.0 5 odd 12 112
2 1.0 200 coarse 28 2
2 1.0 200 coarse 12 3
CHAINS

recolab train experiment=seeds "data.path=$folder/chains/*/events/*" "hydra.run.dir=$folder/run" \
    task.warm_start=false task.efficiency=0.994 task.confidence=0.9 \
    optimizer.lr=0.006 data.validation_fraction=0.15 \
    trainer.max_epochs=20 +trainer.check_val_every_n_epoch=4
