# Rebuilds the shipped models; docs/training.md has the commands.
sources:
  - {path: overhead, share: 24, turn_share: 0.4, cut_out: true, extra_labels: labels/overhead.json}
  - {path: tracked, share: 5, turn_share: 0.1, extra_labels: labels/tracked.json}
  - {path: beach, share: 7, turn_share: 0.1}
  - {path: street_level, share: 12, turn_share: 0.05, min_aspect: 1.4, extra_labels: labels/street_level.json}
  - {path: ground, share: 10, turn_share: 0.1, min_aspect: 1.1}
  - {path: thermal, share: 10, thermal: true}
  - {path: terrain, share: 20, labelled: false, turn_share: 0.6, extra_labels: labels/terrain.json}
  - {path: unlabelled, share: 12, labelled: false, turn_share: 0.5, extra_labels: labels/unlabelled.json}
# Three of the five rocky pictures, kept for counting false alerts on rock that the detector has not seen.
held_out: [heridal_MED_0004.jpg, heridal_MED_1016_rocks.jpg, heridal_MED_1030.jpg]
cutouts: cutouts
paste_share: 0.7
weather_share: 0.45
