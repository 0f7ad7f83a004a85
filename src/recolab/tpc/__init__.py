"""Events of time projection chambers: readers, simulation, encoders and probes."""
