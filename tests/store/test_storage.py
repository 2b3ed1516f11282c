"""The same behaviour from a folder and from S3."""

import io
import secrets

import pytest

from gradserve.errors import Invalid, Unavailable
from gradserve.store.storage import Storage
from tests.harness.s3 import BUCKET, S3


def content(storage, key):
    with storage.reading(key) as source:
        return source if isinstance(source, bytes) else source.read_bytes()


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with S3(tmp_path_factory.mktemp("s3")) as server, pytest.MonkeyPatch.context() as patch:
        for name, value in server.aws.items():
            patch.setenv(name, value)
        yield server


@pytest.fixture(params=["folder", "s3"])
def storage(request, tmp_path):
    if request.param == "folder":
        return Storage.at(str(tmp_path))
    request.getfixturevalue("s3")
    return Storage.at(f"s3://{BUCKET}/{secrets.token_hex(4)}")


def test_any_printable_name_is_listed_and_read_as_written(storage):
    keys = [f"in/{name}" for name in ("a b", "a%20b", "50%", "é#x?", "[x]*+&<", "p=a%3Ab/c")]
    for key in keys:
        storage.put(key, key.encode())
    assert storage.sizes("in") == {key: len(key.encode()) for key in keys}
    assert [content(storage, key).decode() for key in keys] == keys


def test_a_download_is_whole(storage):
    storage.put("large", content := secrets.token_bytes(25_000_000))
    storage.download("large", copy := io.BytesIO())
    assert copy.getvalue() == content


def test_listing_and_clearing_go_past_a_page_and_leave_a_sibling_prefix(storage):
    keys = [f"many/{number:04}" for number in range(1005)]
    for key in (*keys, "many-more/one"):
        storage.put(key, b"x")
    assert list(storage.sizes("many")) == keys
    storage.clear("many")
    assert list(storage.sizes("")) == ["many-more/one"]


def test_clearing_spares_the_folders_named(storage):
    for key in ("d/a/1", "d/a/2", "d/ab/1", "d/c/1"):
        storage.put(key, b"x")
    storage.clear("d", spare={"d/a"})
    assert list(storage.sizes("")) == ["d/a/1", "d/a/2"]


@pytest.mark.parametrize("key", ["absent", "file/below", "x" * 300], ids=lambda key: key[:10])
def test_a_name_that_leads_nowhere_is_no_outage(storage, key):
    storage.put("file", b"x")
    storage.clear(key)
    assert (storage.exists(key), storage.sizes(key), storage.exists("file")) == (False, {}, True)


def test_a_lost_object_is_unavailable(storage):
    with pytest.raises(Unavailable, match="missing a file"):
        content(storage, "absent")


def test_the_check_finds_a_missing_bucket_or_folder(s3, tmp_path):
    Storage.at(f"s3://{BUCKET}/new").check()
    for url in ("s3://no-such-bucket/data", str(tmp_path / "absent")):
        with pytest.raises(Unavailable):
            Storage.at(url).check()


def test_only_folders_and_s3_are_storage(tmp_path):
    assert Storage.at((tmp_path / "a b").as_uri()).folder == tmp_path / "a b"
    with pytest.raises(Invalid, match="a folder or s3"):
        Storage.at("gs://bucket")
