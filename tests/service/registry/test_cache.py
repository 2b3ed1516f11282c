"""What is known outlasts an outage, and is corrected even if no signal comes."""

import time
from contextlib import contextmanager

import pytest

from gradserve.errors import NotFound, Unavailable
from gradserve.service.registry import cache as caching
from gradserve.service.registry.cache import ModelCache
from tests.harness.server import eventually
from tests.harness.tables import B
from tests.store.inside import opened


@pytest.fixture
def cache(api):
    """It hears no signal."""
    with opened(api) as backend:
        yield ModelCache(backend)


def test_an_idle_reference_is_checked_before_it_is_used(api, cache, monkeypatch):
    monkeypatch.setattr(caching, "PATIENCE", 30)
    first, deleted = api.train(B, name="idle"), api.train(B)
    assert [cache.find(r).model.id for r in ("idle", deleted["id"])] == [first["id"], deleted["id"]]
    second = api.train(B, name="idle")
    api.http.delete(f"/models/{deleted['id']}")
    time.sleep(caching.TRUSTED)
    assert cache.find("idle").model.id == second["id"]
    with pytest.raises(NotFound):
        cache.find(deleted["id"])


def test_a_doubted_name_outlasts_an_outage_and_is_corrected_after_it(api, cache, monkeypatch):
    @contextmanager
    def away():
        raise Unavailable("database_unavailable", "Away.")
        yield

    first = api.train(B, name="doubted")
    cache.find("doubted")
    second = api.train(B, name="doubted")
    with monkeypatch.context() as patch:
        patch.setattr(cache.backend.database, "read", away)
        cache.refresh("doubted")
        assert cache.find("doubted").model.id == first["id"]
    eventually(lambda: cache.find("doubted").model.id == second["id"])
