defaults:
  - tpc_base
  - _self_

detector:
  name: gadget2 # as in data=<name> and in the names of metrics
  title: GADGET II # for reports
  radius: 39.4 # of the pad plane, mm
  cell: 2.2 # the length on which tracks differ, mm; the unit of voxel sizes
  typical_charge: 900.0 # of a hit, as read; the unit of the charges that a network sees
  typical_gain: 27500.0 # counts a MeV, as in run 273
  bands: # in P10 at 800 Torr, for estimating a run's calibration; null estimates none
    - name: proton
      lengths: [9.0, 10.5, 13.6, 17.0, 22.7, 29.8, 38.3, 51.0, 62.7]
      energies: [0.52, 0.59, 0.70, 0.80, 0.97, 1.145, 1.345, 1.60, 1.83]
      spreads: [0.15, 0.13, 0.10, 0.08, 0.07, 0.07, 0.065, 0.06, 0.06]
      skews: [0.13, 0.18, 0.28, 0.33, 0.38, 0.41, 0.43, 0.44, 0.44]
      saturation_loss: 0.55
    - name: alpha
      lengths: [9.0, 10.6, 13.6, 17.6, 23.2, 29.4, 37.6, 50.0]
      energies: [1.65, 2.00, 2.52, 3.04, 3.68, 4.37, 5.12, 6.15]
      spreads: [0.15, 0.08, 0.06, 0.05, 0.05, 0.05, 0.05, 0.05]
      skews: [0.05, 0.05, 0.12, 0.18, 0.25, 0.30, 0.33, 0.36]
      saturation_loss: 1.25

sample_format: attpcroot
views:
  rotate: false # square pads: mirrors keep hits on the grid
  gain: 1.2 # the simulation itself varies these two widely
  z_scale: 1.1
  dropped_share: 0.04
  split_share: 0.05
  noise_hits: 1
  hot_share: 0.3

# Polygons of (energy in MeV, range in mm) that label the simulated events.
simulation_gates:
  proton: [[0.4, 14.0], [0.4, 22.0], [0.9, 48.0], [1.4, 78.0], [2.1, 78.0], [2.0, 52.0], [1.3, 29.0], [0.95, 18.0], [0.7, 14.0]] # MeV, mm
  alpha: [[1.1, 5.0], [1.1, 14.0], [2.0, 26.0], [3.0, 42.0], [4.0, 55.0], [6.5, 65.0], [6.5, 25.0], [2.5, 8.0]] # MeV, mm

simulation:
  _target_: recolab.tpc.simulation.Simulator
  events: 18000 # how many are simulated
  seed: 1 # of the simulation; another gives other events
  source:
    _target_: recolab.tpc.simulation.Decays
    beam_width: 14.0 # mm
    branches: # each with its label, share, and particles as [name, MeV]
      - {label: proton, share: 0.15, particles: [[proton, 0.8]]}
      - {label: proton, share: 0.10, particles: [[proton, 1.6]]}
      - {label: proton, share: 0.35, particles: [[proton, [0.3, 1.9]]]}
      - {label: alpha, share: 0.10, particles: [[alpha, 2.0]]}
      - {label: alpha, share: 0.30, particles: [[alpha, [0.5, 5.5]]]}
  chamber:
    _target_: recolab.tpc.simulation.Chamber
    gas: # P10 at 800 Torr
      _target_: recolab.tpc.simulation.Gas
      atoms: [[18, 90], [6, 10], [1, 40]] # pairs of atomic number and relative count
      density: 1.643 # mg/cm³
    radius: 35.0 # mm
    length: 400.0 # mm
    field: 0.0 # T, along z
    step: 0.25 # of the tracking, mm
  readout:
    _target_: recolab.tpc.simulation.Readout
    pads:
      _target_: recolab.tpc.simulation.SquarePads
      pitch: 2.2 # mm
      radius: 39.39 # of the outermost centres, mm
    packets: 60 # into which each step's charge is split to diffuse
    spread: 0.7 # of the charge at no drift, mm
    diffusion: 0.125 # mm for each square root of a mm of drift
    peak_gap: 40.0 # mm in z beyond which a pad gives two hits
    gain: [21000.0, 36500.0] # counts a MeV; here and below, each event draws from a [low, high]
    gain_scatter: 0.1 # relative, from pad to pad
    resolution: 0.057 # relative, of an event's charge at 1 MeV
    threshold: [55.0, 160.0] # counts above the pedestal
    pedestal: [0.0, 450.0] # counts in each hit
    pedestal_scatter: 30.0 # counts, from hit to hit
    saturation: 4095.0 # counts
    z_scale: [0.72, 1.76] # z as read, over true z
    z_noise: 0.8 # mm, for a hit at threshold
    z_offset: [83.0, 87.0] # mm
    triggered: true # whether the trigger centres each event at z_offset
    noisy_share: 0.11 # of events that have noise hits
    noise_hits: [0.5, 5.0] # in such an event
    noise_amplitude: 90.0 # mean counts above threshold
    noise_z: [10.0, 500.0] # where noise lies, mm

rough_runs: # what other groups' runs add, for training only
  share: 1.0 # of simulation.events
  pileup_share: 0.01 # of events that hold a second decay
  false_share: 0.04 # of events that hold noise or a spark alone
  further_branches: # below the gates, where a slow alpha must not pass for a proton
    - {label: alpha, share: 0.12, particles: [[alpha, [0.3, 0.65]]]}
  readout:
    spread: [0.3, 1.3] # of the charge at no drift, mm
    halo_share: [0.0, 0.3] # of the charge, in the tails of the pads' response
    halo_width: [1.5, 4.5] # mm
    gain: [20000.0, 40000.0] # counts a MeV
    gain_scatter: 0.2 # relative, from pad to pad
    threshold: [10.0, 260.0] # counts above the pedestal
    pedestal_scatter: [5.0, 40.0] # counts
    saturation: [1300.0, 4200.0] # counts; a calibration moves it
    z_scale: [0.8, 1.4] # z as read, over true z
    z_noise: [0.5, 3.5] # mm, for a hit at threshold
    z_wander: [0.0, 1.0] # the error of a hit's z, over the spread in z of its charge
    noisy_share: 0.3 # of events that have noise hits
    noise_hits: [0.5, 10.0] # in such an event
    hot_share: 0.3 # of events that have stray hits near saturation
    hot_hits: [0.5, 3.5] # in such an event
    spark_share: 0.04 # of events in which a patch of pads fires at once
    spark_radius: [4.0, 25.0] # mm
