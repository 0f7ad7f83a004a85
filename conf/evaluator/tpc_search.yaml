search:
  _target_: recolab.tpc.evaluation.search.Search
  _convert_: all
  like: [] # event numbers, or 'file:number' or 'run:number' where runs share them
  unlike: [] # events that are not what you seek
  shown: 24 # events on the contact sheets of each ranking
  seed: ${seed}
