"""Readers of CSV and JSON Lines, and the schema that needs no Python."""
