"""Mustache templates."""
