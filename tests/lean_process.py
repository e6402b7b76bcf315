"""A fixture that spares tests with many SDK clients two costs that prove nothing."""

import gc
from pathlib import Path

import certifi
import pytest

_END = "-----END CERTIFICATE-----"


@pytest.fixture(scope="session")
def one_certificate(tmp_path_factory):
    file = tmp_path_factory.mktemp("certificates") / "one.pem"
    first = Path(certifi.where()).read_text(encoding="utf-8").partition(_END)[0]
    file.write_text(f"{first}{_END}\n", encoding="utf-8")
    return str(file)


@pytest.fixture(autouse=True)
def lean_process(one_certificate, monkeypatch):
    """Each new client would load every root certificate, and each import set off the collector."""
    monkeypatch.setenv("SSL_CERT_FILE", one_certificate)
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000)
    yield
    gc.set_threshold(*thresholds)
