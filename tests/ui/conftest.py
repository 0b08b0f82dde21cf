import pytest
from visitor import Workers, serve_without_a_server


@pytest.fixture
def workers(monkeypatch):
    """Lets a test use a `Visitor`, and decide when the runs that it launches end."""
    serve_without_a_server(monkeypatch)
    stand_in = Workers(monkeypatch)
    yield stand_in
    stand_in.close()
