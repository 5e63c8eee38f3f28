"""A Ray cluster of several nodes on this machine, on loopback. Each node's processes share a session."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from longhold.actors import launcher

RAY = Path(sys.executable).with_name("ray")
CLUSTER_YAML = Path(__file__).resolve().parents[1] / "cluster.yaml"
OBJECT_STORE_BYTES = 200 << 20
START_SECONDS = 300
# Left to pick their own ports, a node's agents get only seconds to start, or the raylet aborts.
OTHER_PORTS = [
    f"{name}-port"
    for name in ("dashboard-agent-grpc", "dashboard-agent-listen", "runtime-env-agent", "ray-client-server")
]


class Node:
    def __init__(self, command, environment, log):
        self.id, self._log = None, log
        with log.open("wb") as output:
            self._leader = subprocess.Popen(
                command, env=environment, cwd="/", stdout=output, stderr=output, start_new_session=True
            )

    def wait_for(self, pattern):
        deadline = time.monotonic() + START_SECONDS
        while not (found := re.search(pattern, self._log.read_text(errors="replace"))):
            if self._leader.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"a node did not start:\n{self._log.read_text(errors='replace')}")
            time.sleep(0.05)
        return found

    def processes(self):
        found = []
        for process in psutil.process_iter():
            with suppress(OSError, psutil.Error):
                if os.getsid(process.pid) == self._leader.pid and process.status() != psutil.STATUS_ZOMBIE:
                    found.append(process)
        return found

    def signal(self, number):
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)

    def kill(self):
        """As a power cut: no process gets to tell of another's end."""
        if self._leader.returncode is None:  # once it is reaped, its number may be another's
            self.signal(signal.SIGSTOP)
            while self.processes():
                self.signal(signal.SIGKILL)
                time.sleep(0.02)
            self._leader.wait()


class LocalCluster:
    """`with` runs `ray start --head`, and kills every node at the end. Clients need `environment`."""

    def __init__(self, **variables):
        self._folder = Path(tempfile.mkdtemp(prefix="longhold-", dir=launcher.SHORT_TEMP))
        self.nodes = []
        health_checks = dict(re.findall(r"(RAY_health_check_\w+)=(\d+)", CLUSTER_YAML.read_text()))
        path = os.pathsep.join([str(RAY.parent), *os.get_exec_path()])  # for a job's `python`
        self._quiet = launcher.quiet_environment(self._folder / "home") | health_checks | variables
        self._quiet |= {"PATH": path, "PYTHONUNBUFFERED": "1"}
        self._port, self._dashboard_port, self.metrics_port, *self._other_ports = _free_ports(7)
        self.address = f"127.0.0.1:{self._port}"
        self.environment = self._quiet | {"RAY_ADDRESS": self.address}

    def __enter__(self):
        options = {
            "port": self._port,
            "dashboard-port": self._dashboard_port,
            "metrics-export-port": self.metrics_port,
            "temp-dir": self._folder / "ray",
            "num-cpus": 1,
            "num-gpus": 0,
            "resources": json.dumps(launcher.NO_TPU),
            "object-store-memory": OBJECT_STORE_BYTES,
            **dict.fromkeys(["min-worker-port", "max-worker-port"], 0),
            **dict(zip(OTHER_PORTS, self._other_ports, strict=True)),
        }
        arguments = [f"--{name}={value}" for name, value in options.items()]
        try:
            self.head = self._start([RAY, "start", "--head", "--block", "--no-monitor", *arguments])
            self.head.wait_for("block forever")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        for node in self.nodes:
            node.kill()
        shutil.rmtree(self._folder, ignore_errors=True)

    def add_nodes(self, count, wrapper=()):
        """Workers, each started by the command `wrapper`, if there is one."""
        command = [*wrapper, sys.executable, "-P", __file__, self.address, self._folder]
        nodes = [self._start(command) for _ in range(count)]
        for node in nodes:
            node.id = node.wait_for(r"node (\w+) is up")[1]
        return nodes

    def submit(self, *command, options=()):
        """Starts `ray job submit`."""
        address = f"--address=http://127.0.0.1:{self._dashboard_port}"
        return subprocess.Popen(
            [RAY, "job", "submit", address, *options, "--", *command],
            env=self._quiet,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def _start(self, command):
        self.nodes.append(Node(command, self._quiet, self._folder / f"node-{len(self.nodes)}.log"))
        return self.nodes[-1]


def _free_ports(count):
    with ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


def _be_a_worker(address, folder):
    """What `ray start --address` does. That command refuses to run on loopback alone."""
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    agents = ("dashboard_agent_listen", "metrics_agent", "metrics_export", "runtime_env_agent")
    parameters = RayParams(
        gcs_address=address,
        node_ip_address="127.0.0.1",
        # Nodes that start together would pick the same names.
        raylet_socket_name=f"{folder}/raylet-{os.getpid()}",
        plasma_store_socket_name=f"{folder}/plasma-{os.getpid()}",
        num_cpus=1,
        num_gpus=0,
        resources=launcher.NO_TPU,
        object_store_memory=OBJECT_STORE_BYTES,
        include_log_monitor=False,
        **{f"{name}_port": port for name, port in zip(agents, _free_ports(4), strict=True)},
    )
    node = Node(parameters, head=False, shutdown_at_exit=True, spawn_reaper=True)
    print(f"node {node.node_id} is up")
    node.all_processes["raylet"][0].process.wait()


if __name__ == "__main__":
    _be_a_worker(*sys.argv[1:])
