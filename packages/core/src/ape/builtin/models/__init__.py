"""Models that call nothing."""
