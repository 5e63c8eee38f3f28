"""The search index of one partition."""
