"""Finds the nearest vectors in a partition, by a scan or a graph."""
