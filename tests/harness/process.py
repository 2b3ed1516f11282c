"""A command as a real process."""

import os
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path


def environment(**settings):
    """This process's variables, with no GRADSERVE_* but these. Capitals pass unchanged."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("GRADSERVE_")}
    return inherited | {
        name if name.isupper() else f"GRADSERVE_{name.upper()}": str(value)
        for name, value in settings.items()
        if value is not None
    }


class Process:
    """A command in a process group of its own, with its files and its log in `folder`."""

    def __init__(self, folder, *command, **settings):
        self.folder, self.command, self.settings = Path(folder), list(map(str, command)), settings
        self.log_path = self.folder / f"{id(self):x}.log"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        with self.log_path.open("a") as log:
            self.process = subprocess.Popen(
                self.command,
                cwd=self.folder,
                env=environment(**self.settings),
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def stop(self):
        """As an operator would. Returns the exit status."""
        self.process.terminate()
        return self.process.wait(40)

    def kill(self):
        """Its children too."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    @property
    def log(self):
        return self.log_path.read_text()

    @contextmanager
    def frozen(self):
        """Its ports stay open and nothing answers, as when a network is cut."""
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)
