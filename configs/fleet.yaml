# Many drones. Kafka and Triton are started locally unless you give their addresses.
log:
  backend: kafka
models:
  backend: triton
