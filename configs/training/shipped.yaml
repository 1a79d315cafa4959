# Rebuilds the shipped models; docs/reference/training.md has the commands.
sources:
  - {path: overhead, share: 24, turn_share: 0.4, cut_out: people, extra_labels: labels/overhead.json}
  - {path: tracked, share: 5, turn_share: 0.1, extra_labels: labels/tracked.json}
  - {path: beach, share: 5, turn_share: 0.1}
  - {path: street_level, share: 12, turn_share: 0.05, min_aspect: 1.4, extra_labels: labels/street_level.json}
  - {path: ground, share: 12, turn_share: 0.1, min_aspect: 1.1, cut_out: things}
  - {path: thermal, share: 15, thermal: true}
  - {path: terrain, share: 24, labelled: false, turn_share: 0.6, cut_out: things, extra_labels: labels/terrain.json}
  - {path: unlabelled, only: uav123*, share: 6, labelled: false, turn_share: 0.2, extra_labels: labels/unlabelled.json}
  - {path: unlabelled, only: heridal*, share: 8, labelled: false, turn_share: 1.0, extra_labels: labels/unlabelled.json}
# Three of the five rocky pictures, kept for counting false alerts on rock that the detector has not seen.
# The surfing clip has many people and one box.
held_out: [heridal_MED_0004.jpg, heridal_MED_1016_rocks.jpg, heridal_MED_1030.jpg, Surfing06*]
cutouts: cutouts
paste_share: 0.7
weather_share: 0.45
batch: 256
learning_rate: 0.003
compile: true
