"""Whole commands, callable from Python. They parse no arguments and print no results."""
