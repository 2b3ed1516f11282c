"""The Dockerfile and the compose file, as far as they can be tried with no container engine."""

import re
import shlex
from pathlib import Path

import yaml

from tests.harness.disk import need_namespaces
from tests.harness.process import Process
from tests.harness.server import GRADSERVE, eventually

ROOT = Path(__file__).parents[2]


def test_the_health_check_passes_for_a_worker_while_it_can_work(tmp_path):
    need_namespaces()
    dockerfile = (ROOT / "Dockerfile").read_text().replace("\\\n", "")
    check = shlex.quote(re.search(r"HEALTHCHECK .*?CMD (.*)", dockerfile)[1])
    script = f"""
        PATH={Path(GRADSERVE).parent}:$PATH
        (until grep -q 'worker started' *.log; do sleep 0.1; done
         sh -c {check}; echo "sound: $?"
         GRADSERVE_DATA_DIR=other sh -c {check}; echo "with no tables: $?") &
        exec gradserve worker
    """
    # As in a container, the worker is process 1 and there is no network.
    command = ("unshare", "-rpfn", "--mount-proc", "sh", "-c", script)
    with Process(tmp_path, *command, data_dir="data") as container:
        eventually(lambda: "with no tables:" in container.log, 60)
        assert "sound: 0" in container.log and "with no tables: 1" in container.log


def test_compose_passes_on_temporary_credentials():
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    for name in ("api", "worker", "dask-worker"):
        assert "AWS_SESSION_TOKEN" in services[name]["environment"]
