"""Fingerprints of takes, and the search for recordings that are listed twice."""
