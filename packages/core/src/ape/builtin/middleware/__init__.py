"""The default middleware."""
