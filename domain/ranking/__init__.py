"""Orders the candidates for a question in words."""
