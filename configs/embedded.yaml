# One machine, with only Python installed.
log:
  backend: redis
models:
  backend: local
