"""An event's track candidates, and the algorithms on them."""
