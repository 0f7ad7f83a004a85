# What the track and seed data share.
path: null # ACTS's CSV files: a folder, a glob or one file; null simulates them
track_stems: [tracks_ckf, CKFtracks] # the CKF's files are event…-<stem>.csv
validation_fraction: 0.3333 # the share of the events that choose the epoch and the cuts
split_seed: 0 # of the split into training and validation events
batch_size: 128 # particles, each with all its candidates
sampler: ${sampler} # its classes: particles with a good candidate (for seeds_acts, a fake one), and without
examples: ??? # from a labelled event to rows for the loss; the experiment names it
reader:
  skip_bad_events: false # list unreadable event files in the report, and go on
simulation:
  events: 12 # top pairs, simulated by ACTS
  pileup: 200 # further collisions in each event
  seed: 1 # of the collisions and the detector
  resolution: coarse # or odd, the OpenDataDetector's
  track_finding: all # every seed is followed; odd skips duplicate seeds; loose gives fakes
  field: 2.0 # T, uniform and along the beam
  min_pt: 1.0 # GeV, the CKF's cut; seeding starts there, or at 0.5 if that is lower
  min_measurements: 7 # the hits that the CKF asks of a track
  geometry: null # a file from ACTS's TrackingGeometryJsonConverter; null is its GenericDetector
  strip_radii: [200, 700] # mm, where short and long strips begin; the pixels within make the seeds
