_target_: recolab.runs.reporting.dashboard.Dashboard
_convert_: all
title: TPC encoders
scores:
  - test/accuracy
  - test/f1
  - probe/gadget2/trained/accuracy
  - probe/gadget2/random/accuracy
  - probe/gadget2/summary/accuracy
  - probe/attpc/trained/accuracy
  - probe/attpc/random/accuracy
  - probe/attpc/summary/accuracy
curves: [train/loss, val/loss, val/accuracy]
figures: [range_energy, test_confusion, probe_gadget2_pca, probe_gadget2_labels, probe_attpc_labels]
tables: [probe_gadget2, probe_attpc]
