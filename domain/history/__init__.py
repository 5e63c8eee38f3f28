"""Commands, the events that they become, and the order of a memory's versions."""
