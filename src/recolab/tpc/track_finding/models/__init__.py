"""The track finder with its networks, linking and helix fits; and the clustering baselines."""
