"""Training the network of the learnt jets on simulated bosons."""
