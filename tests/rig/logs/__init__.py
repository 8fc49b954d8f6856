"""Logs of other tools, for the importers."""
