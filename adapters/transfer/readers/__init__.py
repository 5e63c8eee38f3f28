"""One reader for each program that people move in from: what its files hold, as records."""
