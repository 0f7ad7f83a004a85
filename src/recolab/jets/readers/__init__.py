"""From files and tables to `Events`: HepMC, LHE, Delphes, NanoAOD, ntuples, Parquet and JSON."""
