"""What callers ask: filters, dates, and which partitions can answer."""
