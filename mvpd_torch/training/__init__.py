"""The one fit: the choices made on the training side, and learning chunk by chunk. It needs no Lightning."""
