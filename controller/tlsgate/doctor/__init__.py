"""Checks a machine and its devices before a start. Nothing here changes anything."""
