"""From episodes to facts: what a language model is asked, and what its reply may change."""
