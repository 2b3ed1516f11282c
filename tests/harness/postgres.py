"""A throwaway Postgres cluster on loopback."""

import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg

from tests.harness.server import free_port


def find_postgres():
    """The folder of the server's programs, or None."""
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    found = installed[-1] if installed else shutil.which("initdb")
    return Path(found).resolve().parent if found else None


def _signal(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


class Postgres:
    def __init__(self, programs):
        self.programs, self.port = programs, free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="gradserve-postgres-"))
        self.user = "nobody" if os.geteuid() == 0 else None  # Postgres refuses to run as root
        if self.user:
            shutil.chown(self.folder, self.user)
        self._run("initdb", "-U", "gradserve", "-A", "trust", "-E", "UTF8", "--no-sync")

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop("immediate")
        shutil.rmtree(self.folder)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k '' -N 300"
        self._run("pg_ctl", "start", "-w", "-l", self.folder / "log", "-o", options)

    def stop(self, mode="fast"):
        self._run("pg_ctl", "stop", "-w", "-m", mode)

    @contextmanager
    def stopped(self):
        self.stop("immediate")
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def frozen(self):
        """Its connections stay open and nothing answers."""
        first_line = (self.folder / "data" / "postmaster.pid").read_text().split()[0]
        master = psutil.Process(int(first_line))
        master.suspend()
        every = [master, *master.children()]
        try:
            _signal(every, signal.SIGSTOP)
            yield
        finally:
            _signal(every, signal.SIGCONT)

    def new_database(self):
        """The URL of a new, empty database."""
        name = f"test_{secrets.token_hex(6)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def url(self, name):
        return f"postgresql://gradserve@127.0.0.1:{self.port}/{name}"

    def _run(self, program, *arguments):
        command = [self.programs / program, "-D", self.folder / "data", *arguments]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, capture_output=True)
