# Rebuilds the shipped predictor, which needs whole views more than it needs people.
sources:
  - {path: overhead, share: 14, labelled: false}
  - {path: beach, share: 6}
  - {path: street_level, share: 6}
  - {path: ground, share: 12}
  - {path: thermal, share: 10, thermal: true}
  - {path: terrain, share: 37, labelled: false}
  - {path: unlabelled, share: 15, labelled: false}
held_out: [heridal_MED_0004.jpg, heridal_MED_1016_rocks.jpg, heridal_MED_1030.jpg]
batch: 128
