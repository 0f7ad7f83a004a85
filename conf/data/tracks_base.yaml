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
  geometry: null # a file from ACTS's TrackingGeometryJsonConverter; null is its GenericDetector
  material_scale: 1.0 # a factor on the thickness of that file's material
  strip_radii: [200, 700] # mm, where short and long strips begin
  field: 2.0 # T at the origin, along the beam
  solenoid: null # the radius and length in mm of the field's coil; null is a uniform field
  digitisation: null # ACTS's JSON file of what each sensor measures; null smears by resolution
  resolution: coarse # or odd, the OpenDataDetector's
  smearing_scale: 1.0 # a factor on the widths by which hits are smeared
  seeding: null # ACTS's JSON file of the layers that make seeds; null takes the pixels
  seed_finding: null # odd has ACTS's default cuts, and tight fewer seeds; null is odd with a seeding file
  track_finding: all # every seed is followed; odd skips duplicate seeds; loose gives fakes
  min_pt: 1.0 # GeV, the CKF's cut; the seed finder's is lowered to it, if need be
  min_measurements: 7 # the hits that the CKF asks of a track
