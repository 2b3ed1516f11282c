import re
import shutil
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from gradserve.errors import Invalid
from gradserve.server.keys import needs_key, stored_key
from gradserve.settings import Settings
from tests.harness.process import environment
from tests.harness.server import GRADSERVE, Server, eventually, refused
from tests.harness.tables import B

KEY, PREDICT_KEY = "full-4f1c9a7be2", "predict-77d03e5a"


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    keys = {"api_key": KEY, "predict_key": PREDICT_KEY, "keyless_hosts": "localhost,api"}
    with Server(tmp_path_factory.mktemp("keyed"), **keys) as server:
        server.train(B, name="line")
        yield server


@pytest.fixture
def stranger(keyed):
    with httpx.Client(base_url=keyed.url, trust_env=False) as client:
        yield client


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def operations(server):
    for path, methods in server.get("/openapi.json")["paths"].items():
        yield from ((method, re.sub(r"\{.*?}", "line", path)) for method in methods)


def test_every_operation_but_the_probes_needs_a_key(keyed, stranger):
    answers = {path: stranger.request(method, path) for method, path in operations(keyed)}
    let_in = {path for path, answer in answers.items() if answer.status_code != 401}
    assert let_in - {"/"} == {"/health", "/ready", "/v2/health/live", "/v2/health/ready"}
    assert answers["/models"].headers["www-authenticate"] == "Bearer"


def test_the_docs_and_what_they_load_need_no_key(stranger):
    loaded = re.findall(r"(?:src|href)=\"(/[^\"]+)", stranger.get("/docs").text)
    assert loaded
    assert all(stranger.get(path).is_success for path in [*loaded, "/openapi.json"])


@pytest.mark.parametrize(
    "header",
    ["", "Bearer", f"Bearer {KEY}x", f"Bearer {KEY[:-1]}", f"Basic {KEY}", KEY, b"Bearer \xff"],
)
def test_a_wrong_key_is_refused(stranger, header):
    assert refused(stranger.get("/models", headers={"Authorization": header}), 401) == "key_needed"


def test_a_model_in_memory_needs_a_key_too(keyed, stranger):
    keyed.get("/models/line/predict", x=1)
    refused(stranger.get("/models/line/predict?x=1"), 401)


@pytest.mark.parametrize("path", ["/static/%2e%2e/models", "/health/%2e%2e/models", "/health%0a"])
def test_a_public_path_leads_nowhere_else(stranger, path):
    assert stranger.get(path).status_code in (401, 404)


def test_the_predict_key_only_predicts(keyed, stranger):
    stranger.headers.update(bearer(PREDICT_KEY))
    assert stranger.get("/models/line/predict?x=1").is_success
    assert stranger.post("/models/line/predict", json={"data": {"x": [1]}}).is_success
    for method, path in operations(keyed):
        if not re.fullmatch(r"/(health|ready|v2.*|models/line/predict)?", path):
            assert refused(stranger.request(method, path), 403) == "predict_only"


def test_a_key_works_under_any_host_and_overrides_keyless_hosts(stranger):
    assert stranger.get("/models", headers={"Host": "models.example", **bearer(KEY)}).is_success
    refused(stranger.get("/models", headers={"Host": "api"}), 401)


def test_no_key_is_logged(keyed, stranger):
    stranger.get("/models", headers=bearer(f"{KEY}-mistyped"))
    stranger.get("/models", params={"key": PREDICT_KEY}, headers={"X-Request-Id": "last"})
    eventually(lambda: keyed.logged("request", request_id="last"))
    assert KEY not in keyed.log
    assert PREDICT_KEY not in keyed.log


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:8000", "127.0.0.1:1", "[::1]:8000"])
def test_with_no_key_loopback_names_are_served(api, host):
    assert api.http.get("/models", headers={"Host": host, "Origin": f"http://{host}"}).is_success


@pytest.mark.parametrize("host", ["other.example", "localhost.other.example", "localhost:1@x", ""])
def test_with_no_key_other_names_are_refused(api, host):
    assert refused(api.http.get("/models", headers={"Host": host}), 403) == "foreign_host"


@pytest.mark.parametrize("origin", ["https://other.example", "null", "http://127.0.0.1:1", ""])
def test_with_no_key_other_sites_are_refused(api, origin):
    answer = api.http.post("/datasets", content="x\n1\n", headers={"Origin": origin})
    assert refused(answer, 403) == "foreign_origin"


def test_keyless_hosts_add_names_under_the_same_rules(tmp_path):
    with Server(tmp_path, "--workers", 0, keyless_hosts="Api, other:8000") as server:
        for host in ("api:8000", "other", "localhost"):
            assert server.http.get("/models", headers={"Host": host}).is_success
        refused(server.http.get("/models", headers={"Host": "third"}), 403)
        refused(server.http.get("/models", headers={"Host": "api", "Origin": "http://other"}), 403)


@pytest.mark.parametrize(
    ("address", "settings", "needed"),
    [
        ("127.0.0.1", {}, False),
        ("::1", {}, False),
        ("0.0.0.0", {}, True),
        ("::", {}, True),
        ("192.0.2.1", {}, True),
        ("0.0.0.0", {"api_key": " "}, True),
        ("0.0.0.0", {"keyless_hosts": " , "}, True),
        ("0.0.0.0", {"keyless_hosts": "api"}, False),
        ("0.0.0.0", {"predict_key": "k"}, False),
    ],
)
def test_an_address_that_others_can_reach_needs_a_key(address, settings, needed):
    assert needs_key(Settings(**settings), address) is needed


def test_starts_agree_on_one_key_that_only_its_owner_can_read(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        [(key, path)] = set(pool.map(stored_key, [tmp_path] * 8))
    assert len(key) >= 40
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert list(tmp_path.iterdir()) == [path]
    path.write_text("\n")
    with pytest.raises(Invalid, match="is empty"):
        stored_key(tmp_path)


ON_EVERY_ADDRESS = """
import fcntl, socket, struct, sys, time, httpx, pathlib, subprocess
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))  # SIOCSIFFLAGS: up
server = subprocess.Popen([sys.argv[1], "serve", "--host", "0.0.0.0", "--workers", "0"])
patient = httpx.HTTPTransport(retries=8)
http = httpx.Client(base_url="http://127.0.0.1:8000", timeout=60, transport=patient)
try:
    print(http.get("/models").status_code)
    key = pathlib.Path("gradserve-data/api-key").read_text().strip()
    print(http.get("/models", headers={"Authorization": f"Bearer {key}"}).status_code)
finally:
    server.kill()
"""


def test_serving_on_every_address_makes_a_key_and_says_where(tmp_path):
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rn", "true"]).returncode:
        pytest.skip("there are no network namespaces")
    command = ["unshare", "-rn", sys.executable, "-c", ON_EVERY_ADDRESS, GRADSERVE]
    run = subprocess.run(command, cwd=tmp_path, env=environment(), capture_output=True, text=True)
    assert run.stdout.split() == ["401", "200"], run.stderr
    path = tmp_path / "gradserve-data" / "api-key"
    assert str(path) in run.stderr
    assert path.read_text().strip() not in run.stderr
