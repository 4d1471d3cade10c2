"""A reader for each kind of corpus."""
