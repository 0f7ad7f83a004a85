#!/usr/bin/env bash
# Simulate the shipped rankers' training events into $1/<track finding>/s<seed>/events.
# Needs the acts extra, and about 13 minutes of one core. Finished chains are not simulated again.
set -euo pipefail
folder=${1:?Give a folder}

while read -r finding field min_pt pileup resolution events seed; do
    chain=$folder/$finding/s$seed
    [[ -d $chain/events ]] && continue
    recolab simulate experiment=seeds logger=none "hydra.run.dir=$chain" \
        data.simulation.{track_finding="$finding",field="$field",min_pt="$min_pt",pileup="$pileup"} \
        data.simulation.{resolution="$resolution",events="$events",seed="$seed"}
done <<CHAINS
all 4 1.0 40 coarse 6 101
all 2 0.4 20 coarse 4 102
all 3 0.6 40 odd 4 103
all 1.5 0.5 30 odd 4 104
all 4 0.4 20 odd 4 105
all 1.5 1.0 40 coarse 6 106
all 2.5 0.8 100 coarse 3 107
all 2 0.5 80 coarse 3 108
all 3.5 0.5 10 coarse 6 109
all 3 1.5 60 odd 4 110
all 4 0.7 100 odd 3 111
all 2 1.0 5 odd 12 112
all 2 1.0 200 coarse 28 2
all 2 1.0 200 coarse 12 3
all 2 0.5 200 coarse 24 4
loose 2 1.0 200 odd 6 121
loose 4 0.6 100 odd 2 122
loose 1.5 0.4 60 odd 2 123
CHAINS
