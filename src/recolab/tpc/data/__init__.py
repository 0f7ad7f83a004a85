"""The container of TPC events, and what is computed from events with no model.

`events` holds the container, and `detector` what must be known of a detector. `calibration` defines
a run's gain, pedestal and z scale; `bands` estimates the gain and pedestal from stopping tracks,
and `stretches` cuts a run into parts of constant gain. `range_energy` measures each event's main
track, with the help of `box_tree` if the event is large. `augmentation` varies events for training.
"""
