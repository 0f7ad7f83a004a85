"""Track and seed rankers for ACTS: its files, the networks, the solvers and the real chain."""
