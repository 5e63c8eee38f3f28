"""The processes of a store, and how they are started and called."""
