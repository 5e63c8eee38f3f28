"""What travels on the socket: first a line of JSON each way, then requests and answers in turn.

Every version keeps the first exchange, so that two which differ can say so before either unpickles anything.
The client speaks first. On further connections it names the router that it has met, and gets no line back:
that router takes its requests at once, and any other hangs up.
"""

import json
import struct
import sys
from typing import Any, NamedTuple

from longhold.actors.runtime.software import this_software

PROTOCOL = 1
BACKGROUND_HOST = "longhold-background-host"  # among its arguments, where `ps` and clients see it
LONGEST_GREETING = 4096
REQUEST = struct.Struct("<?HQ")  # whether it is urgent, the length of the actor's name, that of the request
ANSWER = struct.Struct("<Q")  # its length


class Greeting(NamedTuple):
    """What one end says of itself. The last three fields are about the router."""

    protocol: int = 0
    software: str = "another version"
    id: str = ""  # as in its notice
    gives_way: bool = False  # no one has the store open, and it leaves if asked
    is_background_host: bool = False

    @classmethod
    def ours(cls, **fields: Any) -> Greeting:
        return cls(PROTOCOL, this_software(), is_background_host=BACKGROUND_HOST in sys.argv[1:2], **fields)

    @classmethod
    def parse(cls, line: bytes) -> Greeting:
        try:
            fields = json.loads(line)
            return cls(**{name: fields[name] for name in cls._fields if name in fields})
        except ValueError, TypeError:
            return cls()

    @property
    def is_understood(self) -> bool:
        return (self.protocol, self.software) == (PROTOCOL, this_software())

    def as_line(self) -> bytes:
        return json.dumps(self._asdict()).encode() + b"\n"
