"""For tests that steer a guest."""


def run(guest, expression):
    """An expression whose value does not matter."""
    assert guest(f"[{expression}, True][-1]") is True
