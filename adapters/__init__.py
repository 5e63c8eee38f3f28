"""The outside systems: files, databases and models."""
