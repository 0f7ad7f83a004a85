"""The standard algorithms that the others are compared with: FastJet's, and Variable-R."""
