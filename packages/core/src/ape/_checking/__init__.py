"""Checker processes."""
