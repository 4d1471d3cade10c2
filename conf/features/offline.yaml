# Speech is described by hand-made families, so nothing is downloaded.
encoder: null
