"""Fitting a classifier: the choices made on the training side, the chunk loop, and its Lightning form."""
