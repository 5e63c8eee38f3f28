"""The socket through which the programs of one machine share a store, and the host process."""
