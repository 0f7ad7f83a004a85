#!/usr/bin/env bash
# Simulate the shipped rankers' training events into $1/<track finding>/s<seed>/events.
# $2 is the folder `odd` of the reference data. Needs the acts extra, and about half an hour of one
# core. Finished chains are not simulated again.
set -euo pipefail
folder=${1:?Give a folder}
odd=${2:?Give the folder of the files of the OpenDataDetector}

simulate() { # a track finding, a seed, and further settings of the simulation
    local chain=$folder/$1/s$2 settings=("track_finding=$1" "seed=$2" "${@:3}")
    [[ -d $chain/events ]] ||
        recolab simulate experiment=seeds logger=none "hydra.run.dir=$chain" \
            "${settings[@]/#/data.simulation.}"
}

# The OpenDataDetector. Its users have Geant4 and a field map, so field, material and smearing vary.
while read -r finding seeds field solenoid material smearing min_pt pileup events seed; do
    simulate "$finding" "$seed" "geometry=$odd/odd.json.xz" \
        "digitisation=$odd/odd-digi-smearing-config.json" "seeding=$odd/odd-seeding-config.json" \
        "seed_finding=$seeds" "field=$field" "solenoid=$solenoid" "material_scale=$material" \
        "smearing_scale=$smearing" "min_pt=$min_pt" "pileup=$pileup" "events=$events"
done <<CHAINS
all odd 2 null 1 1 1.0 200 24 201
all odd 2 [1200,6000] 1.3 1.2 1.0 200 8 202
all odd 2 null 0.8 0.8 0.5 200 4 203
all odd 3 [1200,6000] 1.1 1 1.0 200 5 204
all odd 2 [1160,4500] 1.6 1.5 0.5 100 5 205
all odd 2.6 [1200,6000] 1 1.3 0.7 60 4 206
all odd 1.6 null 1.2 1 0.4 30 4 207
all odd 2 [1200,6000] 1 1 1.0 10 12 208
all odd 3.6 null 1.4 0.8 0.5 40 4 209
all tight 2 null 1 1 0.5 200 5 210
all tight 3 [1200,6000] 1.3 1.2 1.0 100 4 211
loose tight 2 [1200,6000] 1.2 1 1.0 200 2 221
loose odd 3 null 1 1.2 0.7 40 3 222
CHAINS

# The GenericDetector.
while read -r finding seeds field min_pt pileup resolution events seed; do
    simulate "$finding" "$seed" "seed_finding=$seeds" "field=$field" "min_pt=$min_pt" \
        "pileup=$pileup" "resolution=$resolution" "events=$events"
done <<CHAINS
all tight 4 1.0 40 coarse 6 101
all tight 2 0.4 20 coarse 4 102
all tight 3 0.6 40 odd 4 103
all tight 1.5 0.5 30 odd 4 104
all tight 4 0.4 20 odd 4 105
all tight 1.5 1.0 40 coarse 6 106
all tight 2.5 0.8 100 coarse 3 107
all tight 2 0.5 80 coarse 3 108
all tight 3.5 0.5 10 coarse 6 109
all tight 3 1.5 60 odd 4 110
all tight 4 0.7 100 odd 3 111
all tight 2 1.0 5 odd 12 112
all odd 2 1.0 100 odd 3 113
all odd 3 0.5 40 coarse 3 114
all tight 2 1.0 200 coarse 28 2
all tight 2 1.0 200 coarse 12 3
all tight 2 0.5 200 coarse 24 4
loose tight 2 1.0 200 odd 6 121
loose tight 4 0.6 100 odd 2 122
loose tight 1.5 0.4 60 odd 2 123
CHAINS
