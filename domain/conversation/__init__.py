"""Reads the messages of chat libraries, and tells which of them a session has stored before."""
