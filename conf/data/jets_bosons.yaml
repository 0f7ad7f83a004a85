_target_: recolab.jets.source.BosonSource
_convert_: all
sampler: ${sampler}
seed: ${seed} # of the simulation and the split
mixture: # simulated in blocks of 1,000 events, each with its own masses, so that none can be learnt
  light: # a process, its share of the events, the range of boson masses (GeV), and that of the parent's over it
    {process: light_higgs, share: 14, boson: [24, 75], parent: [2.4, 4.2]}
  heavy: # the same with harder jets
    {process: heavy_higgs, share: 13, boson: [70, 220], parent: [2.8, 5.5]}
  top: # light quarks, in crowded events
    {process: top, share: 15, boson: [52, 130], parent: [1.8, 2.5]}
  boosted: # jets of up to 2 TeV, close together
    {process: heavy_higgs, share: 3, boson: [60, 250], parent: [7, 20]}
events: 90000 # in all
pythia: [] # further settings, such as "PartonLevel:MPI = off"
validation_share: 0.03 # of the events
test_events: 1000 # of each usual process, with the usual masses, for the report
batch_size: 256 # events
pileup_share: 0.06 # of the events that get pile-up; half of them lose its charged particles
pileup: [30, 200] # the range of the mean number of further collisions
tower_share: 0.05 # of the events that are seen as calorimeter towers
min_particle_pt: 0.5 # GeV; one event in seven gets a cut from 0 to twice this
max_eta: 2.5 # of a particle
quiet_flow: 6.0 # GeV a unit of area; the network takes a diffuse flow well under this as 0
workers: null # processes that simulate; null is OMP_NUM_THREADS if that is set, else one a core
