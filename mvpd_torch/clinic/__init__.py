"""A clinic's folder and all that `serve` does with it. It knows nothing of HTTP."""
