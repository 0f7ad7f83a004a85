"""An event's tracks and seeds with their truth, and the record of what a model was trained on."""
