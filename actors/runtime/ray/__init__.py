"""Actors on a Ray cluster. Only this package and the launcher import Ray."""
