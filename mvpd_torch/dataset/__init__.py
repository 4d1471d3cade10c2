"""The one way in for every command: reading and caching, identity, admission, visits and splits."""
