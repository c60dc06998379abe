import pytest

from fleet.vision import readers, text


@pytest.fixture
def model_runs(monkeypatch):
    runs, recognise = [], readers.recognise
    monkeypatch.setattr(
        readers, "recognise", lambda *given: runs.append(given) or recognise(*given)
    )
    text.forget()
    return runs
