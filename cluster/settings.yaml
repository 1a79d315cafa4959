# What `skysweep up` reads on the head. docs/reference/settings.md has every key.
profile: fleet
ray:
  address: auto
  ingest_actors: 2
