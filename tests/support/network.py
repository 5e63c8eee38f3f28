"""Shows which addresses a command and all its processes bind and call."""

import ipaddress
import re
import subprocess
import sys
from pathlib import Path

import needs

_LOOPBACK_ONLY = Path(__file__).parents[2] / "scripts/loopback_only.py"
_ADDRESS = r'sin6?_port=htons\((\d+)\).*?(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"'


def run_traced(command, trace, **options):
    """With loopback as its only network, but not told so. strace ends with the last process."""
    calls = "trace=bind,connect,sendto,sendmsg,sendmmsg"
    strace = [needs.program("strace"), "-f", "--seccomp-bpf", "-s", "64", "-e", calls, "-o", trace]
    as_a_user = ["env", "-u", "HF_HUB_OFFLINE", "-u", "AWS_EC2_METADATA_DISABLED", *command]
    result = subprocess.run(
        [sys.executable, _LOOPBACK_ONLY, *strace, *as_a_user],
        capture_output=True,
        text=True,
        timeout=600,
        **options,
    )
    if "permits no network namespace" in result.stderr:
        needs.lacking(result.stderr)
    return result


def addresses_in(trace):
    return {(host, int(port)) for port, host in re.findall(_ADDRESS, trace.read_text(errors="replace"))}


def outside(addresses):
    """A name server on loopback counts, since it asks others."""
    return {
        (host, port)
        for host, port in addresses
        if port == 53 or not ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback
    }
