"""Pictures in, boxes out: the ensemble, its weights and its detectors."""
