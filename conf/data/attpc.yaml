defaults:
  - tpc_base
  - _self_

detector:
  name: attpc
  title: AT-TPC
  radius: 280.0
  cell: 10.0
  typical_charge: 250.0
  aspect: 2.5 # tracks run along the beam, and a pad gives one hit a crossing
  paper_scale: [0.13725490196078433, 0.13725490196078433, 0.74, 0.9169764560099133] # 35/255 and 3700/4035

sample_format: spyral
simulation_labels: tracks

simulation:
  _target_: recolab.tpc.simulation.Simulator
  events: 3000
  seed: 1
  source:
    _target_: recolab.tpc.simulation.Reactions
    shares: {beam: 0.03, elastic: 0.37, alpha_carbon: 0.27, proton: 0.05, four_alpha: 0.28}
    beam_energy: 160.0
    beam_width: 4.0
    angle: [8.0, 120.0]
  chamber:
    _target_: recolab.tpc.simulation.Chamber
    gas: # helium at 700 Torr
      _target_: recolab.tpc.simulation.Gas
      atoms: [[2, 1]]
      density: 0.153
    radius: 275.0
    length: 1000.0
    field: 3.0
    step: 1.0
  readout:
    _target_: recolab.tpc.simulation.Readout
    pads: {_target_: recolab.tpc.simulation.TrianglePads, pitch: 4.9, radius: 271.0, inner_side: 156.8}
    packets: 24
    spread: [1.2, 2.6]
    diffusion: [0.06, 0.12]
    peak_gap: 60.0
    gain: [20000.0, 50000.0]
    gain_scatter: 0.15
    threshold: [20.0, 90.0]
    pedestal: 0.0
    pedestal_scatter: 3.0
    saturation: 3900.0
    z_scale: [0.9, 1.2]
    z_noise: [3.0, 8.0]
    z_offset: [-250.0, 0.0]
    flipped_share: 0.5
    blind_radius: [10.0, 20.0]
    dead_share: [0.0, 0.03]
    halo_share: [0.0, 0.06]
    halo_width: [12.0, 28.0]
    noisy_share: 0.8
    noise_hits: [20.0, 160.0]
    noise_amplitude: 15.0
    noise_z: [-200.0, 1200.0]
