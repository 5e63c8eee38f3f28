"""What runs inside the router actor."""
