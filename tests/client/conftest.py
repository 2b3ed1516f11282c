import secrets

import pytest

from gradserve import Client


@pytest.fixture
def told():
    """The notes that the client has passed on."""
    return []


@pytest.fixture
def client(api, told):
    with Client(api.url, on_note=told.append) as client:
        yield client


@pytest.fixture
def name():
    return f"client-{secrets.token_hex(4)}"
