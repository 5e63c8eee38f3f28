"""The files that users import and export."""
