"""Each module here has `router(store, settings)`, and the application serves them all."""
