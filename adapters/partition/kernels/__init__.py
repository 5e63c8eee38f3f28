"""How the search code is compiled and cached, and what all of it shares."""
