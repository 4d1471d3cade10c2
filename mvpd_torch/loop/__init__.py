"""The Lightning form of the one fit: a module with no optimizer, and the DataModules that feed it."""
