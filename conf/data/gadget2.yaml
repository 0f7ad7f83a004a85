defaults:
  - tpc_base
  - _self_

detector:
  name: gadget2
  title: GADGET II
  radius: 39.4
  cell: 2.2
  typical_charge: 900.0

sample_format: attpcroot
views:
  rotate: false # square pads: mirrors keep hits on the grid
  gain: 1.2 # the simulation itself varies these two widely
  z_scale: 1.1
  dropped_share: 0.04
  split_share: 0.05
  noise_hits: 1

# Polygons of (energy in MeV, range in mm) that label the simulated events.
simulation_gates:
  proton: [[0.4, 14.0], [0.4, 22.0], [0.9, 48.0], [1.4, 78.0], [2.1, 78.0], [2.0, 52.0], [1.3, 29.0], [0.95, 18.0], [0.7, 14.0]]
  alpha: [[1.1, 5.0], [1.1, 14.0], [2.0, 26.0], [3.0, 42.0], [4.0, 55.0], [6.5, 65.0], [6.5, 25.0], [2.5, 8.0]]

simulation:
  _target_: recolab.tpc.simulation.Simulator
  events: 50000
  seed: 1
  source:
    _target_: recolab.tpc.simulation.Decays
    beam_width: 14.0
    branches:
      - {label: proton, share: 0.15, particles: [[proton, 0.8]]}
      - {label: proton, share: 0.10, particles: [[proton, 1.6]]}
      - {label: proton, share: 0.35, particles: [[proton, [0.3, 1.9]]]}
      - {label: alpha, share: 0.10, particles: [[alpha, 2.0]]}
      - {label: alpha, share: 0.30, particles: [[alpha, [0.5, 5.5]]]}
  chamber:
    _target_: recolab.tpc.simulation.Chamber
    gas: # P10 at 800 Torr
      _target_: recolab.tpc.simulation.Gas
      atoms: [[18, 90], [6, 10], [1, 40]]
      density: 1.643
    radius: 35.0
    length: 400.0
    field: 0.0
    step: 0.25
  readout:
    _target_: recolab.tpc.simulation.Readout
    pads: {_target_: recolab.tpc.simulation.SquarePads, pitch: 2.2, radius: 39.39}
    packets: 60
    spread: 0.7
    diffusion: 0.125
    peak_gap: 40.0
    gain: [21000.0, 36500.0]
    gain_scatter: 0.1
    resolution: 0.057
    threshold: [55.0, 160.0]
    pedestal: [0.0, 450.0]
    pedestal_scatter: 30.0
    saturation: 4095.0
    z_scale: [0.72, 1.76]
    z_noise: 0.8
    z_offset: [83.0, 87.0]
    triggered: true
    noisy_share: 0.11
    noise_hits: [0.5, 5.0]
    noise_amplitude: 90.0
    noise_z: [10.0, 500.0]
