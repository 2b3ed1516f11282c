"""SeaweedFS as an S3 server on loopback. While it warms up, one early write takes 13 s."""

import json
import shutil
from contextlib import suppress
from pathlib import Path

import obstore
import pytest
from obstore.exceptions import BaseError
from obstore.store import S3Store

from tests.harness.process import Process
from tests.harness.server import eventually, free_port

BUCKET, KEY, SECRET = "gradserve", "dummy-key", "dummy-secret"


class S3(Process):
    def __init__(self, folder):
        if not (weed := shutil.which("weed")):
            pytest.skip("SeaweedFS is not installed")
        parts = ("master", "volume", "filer", "s3")
        ports = {f"{part}.port{kind}": free_port() for part in parts for kind in ("", ".grpc")}
        self.endpoint = f"http://127.0.0.1:{ports['s3.port']}"
        # No flag moves these.
        self.sockets = [
            Path(f"/tmp/seaweedfs-{part}-grpc-{ports[f'{part}.port.grpc']}.sock") for part in parts
        ]
        super().__init__(
            folder,
            *(weed, "server", "-dir=.", "-s3", "-s3.config=keys.json", "-s3.port.iceberg=0"),
            *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"),
            *("-master.peers=none", "-master.volumeSizeLimitMB=1024", "-volume.max=32"),
            *("-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"),
            *(f"-{name}={port}" for name, port in ports.items()),
        )
        credentials = [{"accessKey": KEY, "secretKey": SECRET}]
        user = {"name": "test", "credentials": credentials, "actions": ["Admin", "Read", "Write"]}
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "keys.json").write_text(json.dumps({"identities": [user]}))
        # With no keys, a client would ask a cloud's metadata address for some.
        self.aws = {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ENDPOINT_URL_S3": self.endpoint,
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
        }
        self.store = S3Store(
            BUCKET,
            config={name.lower(): value for name, value in self.aws.items()},
            client_options={"allow_http": True},
            retry_config={"max_retries": 0},
        )

    def start(self):
        super().start()
        eventually(self._takes_writes, 60, pause=0.1)

    def kill(self):
        super().kill()
        for socket in self.sockets:
            socket.unlink(missing_ok=True)

    def _takes_writes(self):
        """An administrator's first write makes the bucket."""
        assert self.process.poll() is None, self.log
        with suppress(BaseError, OSError):
            return self.put("started", b"yes")

    def put(self, key, content):
        return obstore.put(self.store, key, content)

    def keys(self, prefix):
        return sorted(item["path"] for item in obstore.list(self.store, prefix).collect())
