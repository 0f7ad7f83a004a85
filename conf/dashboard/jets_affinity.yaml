_target_: recolab.runs.reporting.dashboard.Dashboard
_convert_: all
title: Affinities for jets
scores: [peaks/mean/lead, peaks/mean/scaled_lead]
curves: [train/loss, val/loss, val/total, train/pileup_shift]
figures: [bosons]
tables: [window, scaled_window]
