"""What a run keeps on disk: the model file, the ledger, the folder, and migrations from older formats."""
