"""How much the server takes on. Past a limit it refuses at once."""

HEAD_BYTES = 64 << 10
BODY_BYTES = 16 << 20
IMPORT_BYTES = 1 << 30
HITS = 10_000  # of all the queries in one call
PAGE = 1_000
NAMESPACES = 1_000  # in one call or token
KEY_BYTES = 255
RECENT_KEYS = 100_000

REQUESTS = 256  # running or waiting
REQUESTS_OF_A_TOKEN = 128
TRANSFERS = 8  # imports and exports
TRANSFERS_OF_A_TOKEN = 4
THREADS = 16
SILENCE_SECONDS = 30.0  # of a client, in the middle of a request or a download
IDLE_SECONDS = 75  # between two requests: longer than proxies and clients keep a connection
