"""The clinic's web page and its HTTP API: a thin front over `clinic`."""
