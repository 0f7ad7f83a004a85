"""Pythia's processes, pile-up laid over them, and the mixture of bosons that training uses."""
