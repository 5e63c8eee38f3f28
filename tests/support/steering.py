"""For tests that steer a guest."""


def run(guest, expression):
    """An expression whose value does not matter."""
    answer = guest(f"[{expression}, True][-1]")
    assert answer is True, answer
