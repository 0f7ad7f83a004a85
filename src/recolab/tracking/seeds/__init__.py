"""An event's seeds, and the algorithms on them."""
