"""The DataModules, the examples and losses, and the LightningModules that also choose the cuts."""
