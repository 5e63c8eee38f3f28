"""What a memory store decides, with no I/O."""
