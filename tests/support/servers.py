"""Real servers for tests, each on a free loopback port. Run this file to fetch those that are missing."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import psutil
import psycopg
import redis

TOOLS = Path(__file__).resolve().parents[2] / ".tools"
PACKAGES = {"redis-server": "redis-server", "initdb": "postgresql", "openssl": "openssl"}  # by program
PASSWORD = "s3cr@t/pass word"
HOST = "127.0.0.1"


class Server:
    """`with` starts it, and then kills it and removes its folder. `start` after `kill` is a restart."""

    not_ready = OSError
    run_as = None

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="longhold-server-"))
        with socket.create_server((HOST, 0)) as probe:
            self.port = probe.getsockname()[1]
        self._process = None

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *error):
        self.kill()
        shutil.rmtree(self.folder)

    def start(self):
        """Returns when it answers. Does nothing more if it is running."""
        if self._process is None:
            self._process = self._spawn(*self._prepare())
        deadline = time.monotonic() + 60
        while self._process.poll() is None and time.monotonic() < deadline:
            with suppress(self.not_ready):
                self._greet()
                return self
            time.sleep(0.02)
        self.kill()
        raise self._failure()

    def kill(self):
        if self._process is not None:
            killed = self._signal(signal.SIGKILL)
            self._process.wait()
            self._process = None
            for process in killed:
                with suppress(psutil.NoSuchProcess):
                    while process.status() != psutil.STATUS_ZOMBIE:
                        time.sleep(0.005)

    def pause(self):
        self._signal(signal.SIGSTOP)

    def resume(self):
        self._signal(signal.SIGCONT)

    def _signal(self, number):
        if self._process.poll() is not None:
            return []
        parent = psutil.Process(self._process.pid)
        parent.suspend()  # or it might start a child that we miss
        family = [*parent.children(recursive=True), parent]
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)
        return family

    def _spawn(self, *command):
        user = {"user": self.run_as.pw_uid, "group": self.run_as.pw_gid} if self.run_as else {}
        with (self.folder / "server.log").open("ab") as log:
            return subprocess.Popen(list(map(str, command)), cwd=self.folder, stdout=log, stderr=log, **user)

    def _run(self, *command):
        if self._spawn(*command).wait():
            raise self._failure()

    def _failure(self):
        return RuntimeError(
            f"{type(self).__name__} did not start:\n{(self.folder / 'server.log').read_text()}"
        )


class RedisServer(Server):
    """It saves only on `client().save()`: a restart is empty, or from that snapshot (`folder/dump.rdb`)."""

    not_ready = redis.RedisError

    def __init__(self, *, password=None, tls=False):
        super().__init__()
        self._password, self._tls = password, tls
        login = f":{quote(password, safe='')}@" if password else ""
        self.url = f"redis{'s' * tls}://{login}{HOST}:{self.port}/0"
        if tls:
            self.url += f"?ssl_ca_certs={quote(str(self.folder))}/cert.pem"

    def client(self):
        return redis.Redis.from_url(self.url, socket_timeout=5)

    def _prepare(self):
        command = [program("redis-server"), "--bind", HOST, "--save", ""]
        if self._password:
            command += "--requirepass", self._password
        if not self._tls:
            return [*command, "--port", self.port]
        if not (self.folder / "cert.pem").exists():
            request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test"
            self._run(program("openssl"), *request.split(), "-addext", f"subjectAltName=IP:{HOST}")
        tls = "--port 0 --tls-cert-file cert.pem --tls-key-file key.pem --tls-auth-clients no"
        return [*command, *tls.split(), "--tls-port", self.port]

    def _greet(self):
        with self.client() as client:
            client.ping()


class PostgresServer(Server):
    not_ready = psycopg.OperationalError

    def __init__(self):
        super().__init__()
        self.url = f"postgresql://tester:{quote(PASSWORD, safe='')}@{HOST}:{self.port}/postgres"
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            self.run_as = pwd.getpwnam("nobody")
            os.chown(self.folder, self.run_as.pw_uid, self.run_as.pw_gid)

    def client(self):
        return psycopg.connect(self.url, autocommit=True, connect_timeout=5)

    def kill(self):
        super().kill()
        # The lock file names the one System V segment that a killed server leaves behind.
        with suppress(FileNotFoundError, IndexError):
            lock = self.folder / "data/postmaster.pid"
            segment = lock.read_text().splitlines()[6].split()[1]
            subprocess.run(["ipcrm", "-m", segment], check=False)
            lock.unlink()

    def _prepare(self):
        initdb = program("initdb")
        if not (self.folder / "data").exists():
            (self.folder / "password").write_text(PASSWORD)
            (self.folder / "password").chmod(0o644)
            options = "-D data -U tester -A scram-sha-256 --pwfile password -E UTF8 --no-locale --no-sync"
            self._run(initdb, *options.split())
        options = f"-D data -h {HOST} -c unix_socket_directories= -c dynamic_shared_memory_type=mmap"
        return [initdb.resolve().with_name("postgres"), *options.split(), "-p", self.port]

    def _greet(self):
        self.client().close()


class S3Server(Server):
    """moto's server. It keeps objects in memory, so a restart has an empty bucket."""

    def __init__(self):
        super().__init__()
        self.endpoint = f"http://{HOST}:{self.port}"
        self.url = self.url_of("cold")

    def url_of(self, prefix):
        return f"parquet+s3://tester:{quote(PASSWORD, safe='')}@bucket/{prefix}?endpoint={self.endpoint}"

    def _prepare(self):
        return [sys.executable, "-m", "moto.server", "--host", HOST, "--port", self.port]

    def _greet(self):
        without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        without_proxy.open(
            urllib.request.Request(f"{self.endpoint}/bucket", method="PUT"), timeout=30
        ).close()


def find(name):
    folders = [
        TOOLS / PACKAGES[name] / "bin",
        *os.get_exec_path(),
        *Path("/usr/lib/postgresql").glob("*/bin"),
    ]
    found = shutil.which(name, path=os.pathsep.join(map(str, folders)))
    return Path(found) if found else None


def program(name):
    if not (found := find(name)):
        raise RuntimeError(f"{name} is missing: run tests/support/servers.py, or install {PACKAGES[name]}")
    return found


def from_conda(package):
    command = ["micromamba", "create", "--yes", "--quiet", "--prefix", TOOLS / package]
    command += "--override-channels", "--channel", "conda-forge", package
    return shutil.which("micromamba") and subprocess.run(command).returncode == 0


def from_apt(package):
    if os.geteuid() or not shutil.which("apt-get"):
        return False
    commands = ["apt-get", "update"], ["apt-get", "install", "--yes", "--no-install-recommends", package]
    environment = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
    return all(subprocess.run(command, env=environment).returncode == 0 for command in commands)


if __name__ == "__main__":
    for name, package in PACKAGES.items():
        if not (find(name) or from_conda(package) or from_apt(package)):
            sys.exit(f"The tests need {name}. Install {package} and put it on PATH, or install micromamba.")
        print(program(name))
    for name in ("chromium", "npm"):
        if not (shutil.which(name) or from_apt(name)):
            print(f"{name} is not installed, so the tests that need it will be skipped.", file=sys.stderr)
