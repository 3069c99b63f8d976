"""The default adapter."""
