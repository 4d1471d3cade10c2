# The same as the default.
