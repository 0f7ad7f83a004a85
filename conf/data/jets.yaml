_target_: recolab.jets.source.JetSource
_convert_: all

path: null # HepMC, LHE, Parquet or ROOT: a file, a folder, a glob or a list of these; null simulates
max_events: null # use only the first so many
reader:
  _target_: recolab.jets.readers.reading.Reader
  skip_bad_events: false # list bad events and unreadable files in the report, and go on
  unit: null # GeV or MeV; null is the file's own, or GeV if it states none
  weight: auto # the name of the events' weight; auto is the nominal one, and null ignores weights
  invisible: [12, 14, 16, 18, 39, 51, 52, 53, 1000012, 1000014, 1000016, 1000022, 1000039, 4900022, 4900101, 4900111, 4900113, 4900211, 4900213, 5000039] # PDG ids to drop, of either sign
  tree: null # of a ROOT file; null is Delphes, Events or the only one
  collection: null # the prefix of the particles' columns, or Delphes collections joined by +; null finds it
  whole: null # false if the events hold only jets' constituents; null judges NanoAOD, and is else true

processes: [light_higgs, heavy_higgs, top, qcd] # to simulate
masses:
  light_higgs: null # [parent, boson] in GeV; null is [125, 40]
  heavy_higgs: null # [parent, boson] in GeV; null is [500, 125]
  top: null # [top, W] in GeV; null is Pythia's own
events: 1000 # to simulate of each process
seed: ${seed} # of the simulation
pythia: [] # further settings, such as "PartonLevel:MPI = off"
pileup: 0 # the mean number of further collisions in a simulated event

mitigation: [] # any of chs, puppi and softkiller, in the order given; and area, which acts last, on the jets

min_particle_pt: 0.5 # GeV
max_eta: 2.5 # of a particle
min_jet_pt: null # GeV; null is 15 for files, and the paper's cut for a process
min_leading_jet_pt: null # GeV; a softer event's jets are not scored. null is 20 for light_higgs, else 0

workers: null # processes; null is OMP_NUM_THREADS if that is set, else one a core
