"""Losses, and the LightningModules that train each model and choose its cuts."""
