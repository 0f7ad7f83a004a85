defaults:
  - tpc_base
  - _self_

detector:
  name: attpc # as in data=<name> and in the names of metrics
  title: AT-TPC # for reports
  radius: 280.0 # of the pad plane, mm
  cell: 10.0 # the length on which tracks differ, mm; the unit of voxel sizes
  typical_charge: 250.0 # of a hit, as read; the unit of the charges that a network sees
  aspect: 2.5 # tracks run along the beam, and a pad gives one hit a crossing
  beam_width: 6.0 # mm from the beam's line at which vertices lie; null is anywhere
  beam_line: null # [[x,y,z],[x,y,z]] of its entrance and a later point; null finds it from each run
  paper_scale: [0.13725490196078433, 0.13725490196078433, 0.74, 0.9169764560099133] # 35/255 and 3700/4035

sample_format: spyral
simulation_labels: tracks

simulation:
  _target_: recolab.tpc.simulation.Simulator
  events: 3000 # how many are simulated
  seed: 1 # of the simulation; another gives other events
  source:
    _target_: recolab.tpc.simulation.Reactions
    shares: {beam: 0.03, elastic: 0.37, alpha_carbon: 0.27, proton: 0.05, four_alpha: 0.28} # of each reaction channel
    beam_energy: 160.0 # MeV
    beam_width: 4.0 # mm
    angle: [8.0, 120.0] # of scattering in the centre of mass, degrees
  chamber:
    _target_: recolab.tpc.simulation.Chamber
    gas: # helium at 700 Torr
      _target_: recolab.tpc.simulation.Gas
      atoms: [[2, 1]] # pairs of atomic number and relative count
      density: 0.153 # mg/cm³
    radius: 275.0 # mm
    length: 1000.0 # mm
    field: 3.0 # T, along z
    step: 1.0 # of the tracking, mm
  readout:
    _target_: recolab.tpc.simulation.Readout
    pads:
      _target_: recolab.tpc.simulation.TrianglePads
      pitch: 4.9 # of the small pads, mm
      radius: 271.0 # mm
      inner_side: 156.8 # of the hexagon of small pads, mm
    packets: 24 # into which each step's charge is split to diffuse
    spread: [1.2, 2.6] # of the charge at no drift, mm
    diffusion: [0.06, 0.12] # mm for each square root of a mm of drift
    peak_gap: 60.0 # mm in z beyond which a pad gives two hits
    gain: [20000.0, 50000.0] # counts a MeV; here and below, each event draws from a [low, high]
    gain_scatter: 0.15 # relative, from pad to pad
    threshold: [20.0, 90.0] # counts above the pedestal
    pedestal: 0.0 # counts in each hit
    pedestal_scatter: 3.0 # counts, from hit to hit
    saturation: 3900.0 # counts
    z_scale: [0.9, 1.2] # z as read, over true z
    z_noise: [3.0, 8.0] # mm, for a hit at threshold
    z_offset: [-250.0, 0.0] # mm
    flipped_share: 0.5 # of events in which z runs against the beam
    blind_radius: [10.0, 20.0] # of the beam's pads, which are not read, mm
    dead_share: [0.0, 0.03] # of the pads
    halo_share: [0.0, 0.06] # of the charge, which lands far from its track
    halo_width: [12.0, 28.0] # mm
    noisy_share: 0.8 # of events that have noise hits
    noise_hits: [20.0, 160.0] # in such an event
    noise_amplitude: 15.0 # mean counts above threshold
    noise_z: [-200.0, 1200.0] # where noise lies, mm
