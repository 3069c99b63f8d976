"""The chat loop."""
