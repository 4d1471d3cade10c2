"""What is kept on disk: the feature cache, the model file, the ledger and the run folder."""
