# A detector of your own: recolab predict experiment=tpc_encoder --config-dir FOLDER data=small_tpc
defaults:
  - tpc_base
  - _self_

detector:
  name: small_tpc
  title: Small TPC
  radius: 64.0 # of the pad plane, mm
  cell: 4.0 # mm; one or two pads
  typical_charge: 600.0 # the median hit's
