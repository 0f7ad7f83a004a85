"""The tasks: classifying labelled events, and pretraining an encoder without labels."""
