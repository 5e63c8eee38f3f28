"""A partition's index: columns, and postings for keywords and fields."""
