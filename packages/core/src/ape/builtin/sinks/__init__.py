"""The logs, and the display of progress."""
