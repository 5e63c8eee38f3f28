"""What runs in the calling program: its connection to the router, and the read path."""
