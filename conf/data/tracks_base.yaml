# What the track and seed data share.
path: null # ACTS's CSV files: a folder, a glob or one file; null simulates them
track_stems: [tracks_ckf, CKFtracks] # the CKF's files are event…-<stem>.csv
validation_fraction: 0.3333 # of the events
split_seed: 0
batch_size: 128 # particles, each with all its candidates
sampler: ${sampler} # its classes: particles with a good candidate, and without
examples: ??? # from a labelled event to rows for the loss; the experiment names it
simulation:
  events: 12
  pileup: 200
  seed: 1
  resolution: coarse # or odd, the OpenDataDetector's
  track_finding: all # every seed is followed; odd skips duplicate seeds; loose gives fakes
