search:
  _target_: recolab.tpc.evaluation.search.Search
  _convert_: all
  like: [] # event numbers, or 'file:number' where runs share them
  unlike: []
  shown: 24 # events on the contact sheets of each ranking
  seed: ${seed}
