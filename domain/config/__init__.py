"""A store's settings, and what identifies its backends and its model."""
