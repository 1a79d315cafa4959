# Rebuilds the head of the default second opinion; docs/reference/training.md has the command.
sources:
  - {path: overhead, share: 6, turn_share: 0.4, cut_out: people, extra_labels: labels/overhead.json}
  - {path: terrain, share: 20, labelled: false, turn_share: 0.6, cut_out: things, extra_labels: labels/terrain.json}
  - {path: unlabelled, only: heridal*, share: 10, labelled: false, turn_share: 1.0, extra_labels: labels/unlabelled.json}
held_out: [heridal_MED_0004.jpg, heridal_MED_1016_rocks.jpg, heridal_MED_1030.jpg]
cutouts: cutouts
paste_share: 0.7
weather_share: 0.3
crop_px: 640
