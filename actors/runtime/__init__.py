"""Runs actors: on threads, behind a socket, or on Ray. It knows nothing of memories."""
