"""Which backends hold an event, and what each must do to catch up."""
