"""A disk that fills to its last byte, time and again, with the server's log on it too."""

import random

from pytest import approx

from tests.harness.disk import SmallDisk
from tests.harness.server import ENDLESS, Server, eventually, ok, refused
from tests.soak.clients import check_model, line
from tests.store.inside import query


def on_full_disk(folder, database_url, rounds, seed):
    chance, kept, filed, deletes = random.Random(seed), {}, set(), 0
    with SmallDisk(folder, megabytes=56) as disk:
        server = Server(folder, "--processes", 2, database_url=database_url, lease_seconds=3)
        server.command[:0] = ["sh", "-c", f'exec "$@" 2>>{server.data_dir}/log', "sh"]
        with disk.holds(server):
            for number in range(rounds):
                # Tables in files and in the database by turns, so that each kind is deleted.
                slopes = [10 * chance.randrange(1, 100) + number + n for n in range(6)]
                staying, *going = [server.train(line(slope)) for slope in slopes]
                kept[staying["id"]] = slopes[0]
                if slopes[0] % 2 == 1:
                    filed.add(staying["dataset_id"])
                # 13 MB: enough to be ready again, and to repay loans that the filler took.
                large = ok(server.http.post("/datasets", content=_table(800_000)))
                going.append(running := server.submit(line(2), **ENDLESS))
                _fill_by_uploads(server, disk, chance)
                disk.fill()
                if number % 2 == 0:
                    server.stop() if number % 4 == 0 else server.kill()
                    disk.fill()
                    server.start()
                _check_full(server, kept)
                assert server.post(f"/models/{running['id']}/cancel")["status"] == "cancelled"
                for model in going:
                    for path in (f"/models/{model['id']}", f"/datasets/{model['dataset_id']}"):
                        disk.fill()  # another program takes whatever comes free
                        assert server.http.delete(path).status_code == 204
                        deletes += 1
                assert server.http.delete(f"/datasets/{large['id']}").status_code == 204
                eventually(lambda: server.http.get("/ready").is_success)  # by that delete alone
                disk.empty()
            for model_id, slope in kept.items():
                check_model(server, model_id, slope)
            eventually(lambda: {path.name for path in disk.path.glob("datasets/*")} == filed)
            datasets = server.get("/datasets", limit=1000)["items"]
            assert len(datasets) == rounds
            for dataset in datasets:
                server.get(f"/datasets/{dataset['id']}/rows", offset=dataset["rows"] - 1)
            if not database_url:
                assert server.stop() == 0
                _check_pages(disk, folder)
    return {"rounds": rounds, "restarts": (rounds + 1) // 2, "deletes with no room": deletes}


def _table(rows):
    return b"x,y\n" + b"1,2\n2,5\n" * (rows // 2)


def _fill_by_uploads(server, disk, chance):
    """One overflows as it arrives, and the other as it is stored."""
    disk.fill(leaving=chance.randrange(3_000_000))
    for rows in (2_200_000, 400_000):
        answer = server.http.post("/datasets", content=_table(rows))
        assert refused(answer, 503, "disk is full") == "disk_full"


def _check_full(server, kept):
    assert refused(server.http.get("/ready"), 503, "disk is full") == "disk_full"
    assert refused(server.http.post("/datasets", content=_table(20_000)), 503) == "disk_full"
    for model_id, slope in kept.items():
        assert server.predict({"id": model_id}, x=1)["prediction"] == approx(7 + slope)


def _check_pages(disk, folder):
    (copy := folder / "copy").mkdir()
    for path in disk.path.glob("gradserve.db*"):
        (copy / path.name).write_bytes(path.read_bytes())
    assert query(Server(folder, data_dir=copy), "PRAGMA integrity_check") == [("ok",)]
