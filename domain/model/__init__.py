"""What a memory is, and the checks that its fields pass."""
