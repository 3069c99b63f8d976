"""Plumbing that the contracts rest on. It imports nothing else of APE."""
