# What the sources of every TPC share. A detector's own file starts from this one. The settings of
# training under `data`, such as the batch size, are in conf/experiment.
_target_: recolab.tpc.source.TpcSource
_convert_: all

detector: ??? # the fields of recolab.tpc.data.detector.Detector

path: null # a file, a folder or a glob; null simulates
reader:
  _target_: recolab.tpc.readers.Reader
  skip_bad_events: false # true lists the events and files that cannot be used, and goes on
  gadget: # GADGET II's merged runs
    _target_: recolab.tpc.readers.GadgetRuns
    mm_per_bucket: null # required; 1.088 for 54.4 mm/µs at 50 MHz
    hits: peaks # one a pad, as the networks know them; or all samples; or the file's clouds
    threshold: 54.8 # counts above the baseline
    baseline: null # [first, last] of a quiet window of samples; null takes each trace's median
    channel_table: null # a CSV of cobo, asad, aget, channel, pad; null trusts the stored pads
    pad_map: null # a padxy.txt; null is the pad plane as built
  drop_vetoed: false # events that fire a veto pad are listed; true also leaves them out
  arrays: # .npy files, and HDF5 files of one padded array
    _target_: recolab.tpc.readers.Arrays
    charge_column: null # required with more than four columns; counts from 0
    lengths: null # a .npy of a padded array's; null takes <its name>_lens.npy, or else finds the padding

# Labels for your files: either a table, or gates in the range-energy plane.
labels: null # a CSV of event and label, with a `run` or `file` column where runs share numbers
label_column: null # needed only where several columns could be the label
gates: {} # class name to gate file, as in +data.gates.proton=cut_used.txt
calibration:
  _target_: recolab.tpc.data.calibration.Calibration
  counts_per_mev: null # null estimates each run's from its bands; 1 leaves energy in ADC counts
  pedestal: null # counts in each hit; null is estimated with the gain, and is 0 beside a given one
  z_scale: null # z as read, over true z; null is 1
range_estimator: spread # as in the GADGET GUI; or extent, as in its raw viewer

simulation: null # what is simulated without data.path
simulation_labels: gates # what labels simulated events: gates, the true process, or tracks
simulation_gates: {} # class name to polygon of (energy in MeV, range in mm)
rough_runs: null # changes to the simulation that give a classifier further events to train on
sample_format: attpcroot # that `recolab simulate` writes; or spyral

# How an event may change and stay the same event, when the encoder trains without labels.
views:
  _target_: recolab.tpc.data.augmentation.Augmentation
  mirror: true # mirror and swap the axes
  rotate: true # turn about the z axis
  shift: 2.0 # mm, at most, along each axis
  gain: 2.0 # the largest factor on the charge, up or down
  z_scale: 1.5 # the largest factor on z, up or down
  dropped_share: 0.1 # of the hits, at most, as by dead pads
  split_share: 0.2 # of the events, whose hits are doubled
  noise_hits: 20 # an event gets half as many, on average
  hot_share: 0.2 # of events that get stray hits near saturation
