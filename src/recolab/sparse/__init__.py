"""Sparse tensors and layers."""
