"""The command line: a thin file for each command, imported only when it runs."""
