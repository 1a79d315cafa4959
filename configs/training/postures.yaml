# Rebuilds the shipped posture classifier; docs/reference/training.md has the commands.
sources:
  - {path: ., labelled: false, extra_labels: labels/postures_train.json}
  - {path: terrain, labelled: false}
held_out: [heridal_MED_0004.jpg, heridal_MED_1016_rocks.jpg, heridal_MED_1030.jpg]
calibration_share: 0
cutouts: cutouts
weather_share: 0.3
