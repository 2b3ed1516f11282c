import csv
import io
import json
import os
import pty
import secrets
import signal
import socket
import subprocess
import sys
from contextlib import suppress

import pytest

from gradserve.schemas.datasets import ReadOptions
from gradserve.schemas.predictions import PredictOptions
from gradserve.schemas.training import TrainOptions
from tests.harness.process import environment
from tests.harness.server import GRADSERVE, Server, eventually, free_port
from tests.harness.tables import B

CSV = "x,y\n1,2\n2,4\n3,5\n4,4\n5,5\n"  # the table B
HOSTILE = "[bold]\x1b[31m\x9b[/x]"


@pytest.fixture
def run(api, tmp_path):
    """Runs a command in a folder that holds b.csv."""
    (tmp_path / "b.csv").write_text(CSV)

    def run(*arguments, input="", **settings):
        return subprocess.run(
            [GRADSERVE, *arguments],
            cwd=tmp_path,
            env=environment(**{"url": api.url, **settings}),
            input=input,
            capture_output=True,
            text=True,
            timeout=120,
        )

    return run


@pytest.fixture(scope="module")
def line(api):
    return api.train(B)["id"]


def output_of(done):
    assert done.returncode == 0, done.stderr
    return done.stdout


def error_of(done, status=1):
    assert (done.returncode, done.stderr.count("\n")) == (status, 1), done.stderr
    return done.stderr


def column(done, name):
    return [float(row[name] or "nan") for row in csv.DictReader(io.StringIO(output_of(done)))]


def on_terminal(api, *arguments):
    """All that a terminal is sent."""
    screen, terminal = pty.openpty()
    variables = environment(url=api.url, TERM="xterm")
    with subprocess.Popen([GRADSERVE, *arguments], env=variables, stdout=terminal, stderr=terminal):
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # how Linux says that the other end is closed
            while more := os.read(screen, 4096):
                shown += more
    os.close(screen)
    return shown.decode()


def test_train_prints_the_fit_and_nothing_else_in_a_pipe(run):
    done = run("train", "b.csv", "--target", "y")
    rows = [row.split()[:2] for row in output_of(done).splitlines()]
    assert ["(intercept)", "2.2"] in rows
    assert ["x", "0.6"] in rows
    assert "r2 0.6," in done.stdout
    assert all(row.startswith(("note: ", "warning: ")) for row in done.stderr.splitlines())


def test_json_is_the_model_resource_alone(api, run):
    model = json.loads(output_of(run("train", "b.csv", "--target", "y", "--json")))
    assert model == api.get(f"/models/{model['id']}")
    assert model == json.loads(output_of(run("show", model["id"], "--json")))


def test_training_and_reading_options_reach_the_server(run):
    options = ["--header", "false", "--separator", "|", "--decimal", ",", "--json"]
    options += ["--polynomial", "column_1:2", "--fit-intercept", "false"]
    table = "0,5|0,75\n1|2\n2|6\n3|12\n"  # x + x²
    done = run("train", "-", "--target", "column_2", *options, input=table)
    assert json.loads(output_of(done))["coefficients"] == pytest.approx(
        {"column_1": 1, "column_1^2": 1}
    )


def test_no_features_fits_the_mean(run):
    done = run("train", "b.csv", "--target", "y", "--features", "", "--json")
    assert json.loads(output_of(done))["intercept"] == pytest.approx(4)


def test_what_a_search_chose_is_printed(run):
    bowl = "x,y\n" + "".join(f"{x},{(x - 100) ** 2 + x % 7}\n" for x in range(200))
    printed = output_of(run("train", "-", "--target", "y", "--auto-terms", "true", input=bowl))
    assert "Chose: " in printed and "curve x (" in printed


def test_every_option_of_the_api_is_offered(run):
    for command, schema in (("train", TrainOptions), ("predict", PredictOptions)):
        shown = output_of(run(command, "--help"))
        for name in (*schema.model_fields, *ReadOptions.model_fields):
            assert f"--{name.replace('_', '-')} " in shown


def test_a_failed_job_is_an_error_and_its_model_is_still_printed(run):
    done = run("train", "b.csv", "--target", "y", "--learning-rate", "100", "--json")
    assert json.loads(done.stdout)["error"]["detail"] in error_of(done)


def test_predict_writes_csv_and_keeps_notes_apart(run, line):
    done = run("predict", line, "-", "--interval", "0.9", "--explain", input="x\n3\n10\n")
    assert column(done, "prediction") == pytest.approx([4, 8.2])
    assert done.stdout.startswith("x,prediction,lower,upper,baseline,contribution:x\n")
    assert done.stderr.startswith("warning: 'x' is outside its training range")


def test_retrain_adds_rows_and_may_reset_an_option(api, run):
    old = api.train(B, seed=5, cv_folds=0)["id"]
    shown = output_of(run("retrain", old, "b.csv", "--seed", ""))
    assert f"The old model on the new rows: rows 5, rmse {0.48**0.5:.6g}," in shown
    [new] = api.get("/models", limit=1)["items"]
    assert (new["metrics"]["rows"], new["options"]["seed"], new["options"]["cv_folds"]) == (
        10,
        0,
        0,
    )


def test_retrain_without_rows_takes_options_in_every_form(api, run):
    old = api.train(B, seed=5)["id"]
    words = ["--penalty", "strength:0.5", "--log", "x,y", "--seed", "", "--non-negative"]
    options = json.loads(output_of(run("retrain", old, "--json", *words)))["options"]
    assert (options["penalty"]["strength"], options["log"]) == (0.5, ["x", "y"])
    assert (options["seed"], options["non_negative"]) == (0, True)


def test_evaluate_prints_both_models_and_their_difference(api, run, line):
    mean = api.train(B, features=[])["id"]
    shown = output_of(run("evaluate", line, "b.csv", "--compare", mean))
    assert f"{line}: rows 5, rmse {0.48**0.5:.6g}," in shown
    assert f"{mean}: rmse {1.2**0.5:.6g}," in shown
    assert f"rmse_difference {0.48**0.5 - 1.2**0.5:.6g}, within" in shown
    assert json.loads(output_of(run("evaluate", line, "b.csv", "--json")))["comparison"] is None


def test_drift_can_stop_a_script(api, run):
    model = api.train({"x": list(range(100)), "y": [n % 7 for n in range(100)]})["id"]
    assert "0 of 1 features" in output_of(run("drift", model, "-", "--check", input="x\n5\n70\n"))
    done = run("drift", model, "-", "--check", input="x\n" + "500\n" * 30)
    assert done.returncode == 3
    assert done.stdout.splitlines()[3].split() == [
        "x",
        "1",
        "0",
        "0",
        "1",
        "500",
        "49.5",
        "drifted",
    ]
    assert done.stderr.startswith("warning: These rows differ")


def test_a_json_file_is_scored_as_csv_too(run, line):
    done = run("predict", line, "-", input='{"data": [{"x": 3}]}')
    assert column(done, "prediction") == pytest.approx([4])


def test_a_reader_that_leaves_early_causes_no_complaint(api, line, tmp_path):
    (tmp_path / "long.csv").write_text("x\n" + "3\n" * 100_000)
    command = ["sh", "-c", '"$0" predict "$1" long.csv | head -1', GRADSERVE, line]
    done = subprocess.run(command, cwd=tmp_path, env=environment(url=api.url), capture_output=True)
    assert (done.stdout, done.stderr) == (b"x,prediction\n", b"")


def test_models_lists_a_names_versions_newest_first(api, run):
    name = f"cli-{secrets.token_hex(4)}"
    ids = [api.train(B, name=name)["id"] for _ in range(3)]
    done = run("models", "--name", name, "--limit", "2")
    rows = [row.split()[:3] for row in output_of(done).splitlines()[1:]]
    assert rows == [[ids[2], f"{name}@3", "ready"], [ids[1], f"{name}@2", "ready"]]
    assert "--limit" in done.stderr
    assert [m["id"] for m in json.loads(run("models", "--name", name, "--json").stdout)] == ids[
        ::-1
    ]


def test_export_writes_what_the_api_gives(api, run, line):
    expected = api.http.get(f"/models/{line}/export?format=sql&dialect=sqlite").text
    assert output_of(run("export", line, "--format", "sql", "--dialect", "sqlite")) == expected


def test_a_terminal_gets_progress_bars_and_users_text_as_text(api, tmp_path):
    (path := tmp_path / "odd.csv").write_text(CSV.replace("x,y", f"{HOSTILE},{HOSTILE}y"))
    name = f"cli-{secrets.token_hex(4)}"
    screens = [
        on_terminal(api, "train", path, "--target", f"{HOSTILE}y", "--name", name),
        on_terminal(api, "train", path, "--target", f"{HOSTILE}?"),
        on_terminal(api, "predict", name, path),
        on_terminal(api, "models", "--name", name),
        on_terminal(api, "export", name, "--format", "sql"),
    ]
    assert "Uploading" in screens[0]
    for screen in screens:
        assert r"[bold]\x1b[31m\x9b[/x]" in screen
        assert "\x9b" not in screen


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("train absent.csv --target y", 1, "absent.csv"),
        ("train b.csv --target z", 1, "'z'"),
        ("train b.csv --target y --seed many", 1, "seed"),
        ("train b.csv", 2, "--target"),
        ("train b.csv --target y --learning-rat 1", 2, "--learning-rat"),
        ("predict absent b.csv", 1, "no model 'absent'"),
        ("show ..", 1, "no model '..'"),
        ("models --url ftp://127.0.0.1", 1, "no server's URL"),
        ("models --url 127.0.0.1:99999", 1, "no server's URL"),
    ],
)
def test_a_mistake_gives_one_line(run, arguments, status, words):
    done = run(*arguments.split())
    assert words in error_of(done, status)
    assert not done.stdout


def test_a_server_that_is_away_gives_one_line_without_the_password(run):
    error = error_of(run("models", url=f"http://me:secret@127.0.0.1:{(port := free_port())}"))
    assert f"127.0.0.1:{port}" in error
    assert "secret" not in error


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("lease_seconds", "soon"),
        ("max_upload_bytes", "0"),
        ("database_url", "mysql://127.0.0.1/db"),
        ("database_url", "postgresql://127.0.0.1:port/db"),
    ],
)
def test_a_bad_setting_gives_one_line(run, setting, value):
    assert setting.upper() in error_of(run("serve", "--port", "0", **{setting: value}))


def test_a_port_in_use_gives_one_line(run):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        assert port in error_of(run("serve", "--port", port))


def test_keys_come_from_the_environment(run, tmp_path):
    with Server(tmp_path / "server", api_key="full", predict_key="limited") as server:
        url, train = server.url, ("train", "b.csv", "--target", "y", "--name", "b")
        assert "GRADSERVE_API_KEY" in error_of(run(*train, url=url, predict_key="limited"))
        assert "sec" not in error_of(run(*train, url=url, api_key="sec\nret"))
        output_of(run(*train, url=url, api_key="full"))
        done = run("predict", "b", "b.csv", url=url, predict_key="limited")
        assert column(done, "prediction") == pytest.approx([2.8, 3.4, 4, 4.6, 5.2])


def test_an_interrupt_cancels_the_job(tmp_path):
    (path := tmp_path / "b.csv").write_text(CSV)
    with Server(tmp_path, "--workers", "0") as server:
        command = [GRADSERVE, "train", path, "--target", "y", "--url", server.url]
        screen, terminal = pty.openpty()
        with subprocess.Popen(command, env=environment(TERM="xterm"), stderr=terminal) as process:
            eventually(lambda: b"Queued" in os.read(screen, 65536))
            process.send_signal(signal.SIGINT)
        os.close(screen)
        os.close(terminal)
        assert process.returncode == 130
        assert server.get("/models")["items"][0]["status"] == "cancelled"


def test_help_imports_no_large_library():
    command = [sys.executable, "-X", "importtime", GRADSERVE, "train", "--help"]
    done = subprocess.run(command, capture_output=True, text=True)
    imported = {row.rpartition("|")[2].strip() for row in done.stderr.splitlines()}
    assert "--learning-rate" in output_of(done)
    assert "typer" in imported
    assert not imported & {"httpx", "numpy", "rich", "sqlalchemy"}


def test_an_option_given_twice_is_refused(run):
    arguments = ("train", __file__, "--target", "y", "--exclude", "a", "--exclude", "b")
    assert "--exclude is given twice" in run(*arguments).stderr


@pytest.mark.parametrize(
    ("words", "options"),
    [
        ("--non-negative b.csv --keep-totals", {"non_negative": True}),
        ("b.csv --header --fit-intercept false", {"fit_intercept": False}),
        ("--fit-intercept No --non-negative=true --keep-totals -- b.csv", {"fit_intercept": False}),
        ("b.csv --missing-values --header --non-negative 1", {"non_negative": True}),
    ],
)
def test_a_boolean_is_true_unless_a_value_follows(run, words, options):
    model = json.loads(output_of(run("train", "--target", "y", "--json", *words.split())))
    assert model["options"].items() >= options.items()
