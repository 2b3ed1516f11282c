import pickle

import pytest

from gradserve.store import queue


@pytest.mark.parametrize("kind", [queue.TRAINING, queue.IMPORT, queue.UPLOAD], ids=lambda k: k.name)
def test_a_lease_reaches_the_heartbeat_without_a_copy_of_the_schema(kind):
    sent = pickle.dumps(queue.Lease(kind, "m_1", 1))
    assert pickle.loads(sent).kind is kind
    assert len(sent) < 200
