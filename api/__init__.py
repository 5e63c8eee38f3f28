"""Long-term memory for AI agents that survives failure."""
