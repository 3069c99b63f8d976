"""LangChain's chat models and tools, in APE."""
