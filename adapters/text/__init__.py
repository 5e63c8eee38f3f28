"""Reads words: keywords, stems, and the cues that ranking uses."""
