"""How the search code is interpreted, compiled and cached, and what all of it shares."""
