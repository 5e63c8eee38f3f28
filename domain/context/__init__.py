"""Chooses the memories for a prompt, and lays them out within a budget."""
