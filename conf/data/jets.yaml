_target_: recolab.jets.data.source.JetData
_convert_: all

path: null # HepMC, Parquet, Delphes or NanoAOD: a file, a folder or a glob; null simulates
max_events: null

# Simulation
processes: [light_higgs, heavy_higgs, top, qcd]
events: 1000 # of each process
seed: ${seed}
pythia: [] # further settings, such as "PartonLevel:MPI = off"
pileup: 0 # the mean number of further collisions

mitigation: [] # any of chs, puppi and softkiller, applied in the order given

# Cuts, in GeV. Jet cuts that are null are the paper's for a process, and 15 GeV for files.
min_particle_pt: 0.5
max_eta: 2.5
min_jet_pt: null
min_leading_jet_pt: null

workers: null # processes; null is OMP_NUM_THREADS if that is set, else one a core
