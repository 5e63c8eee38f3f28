"""The store's own files: the log, the partitions' events and the settings."""
