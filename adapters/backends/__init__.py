"""The storage backends, one module each."""
