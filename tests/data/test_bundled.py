import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from helpers import ALL_ROWS, evaluate, free_port, problem_for, terms_of

from logitlab import LogitlabError
from logitlab.data import bundled

BODY = b"a,churn\n1,0\n2,1\n" * 100
SHA256 = hashlib.sha256(BODY).hexdigest()


@pytest.fixture
def server(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests += 1
            self.send_response(200)
            self.send_header("Content-Length", str(len(BODY)))
            self.end_headers()
            self.wfile.write(BODY[:100] if self.path == "/cut" else BODY)

    monkeypatch.setenv("LOGITLAB_DATA", "cache")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.url = 0, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_churn_is_downloaded_once(server):
    for _ in range(2):
        assert bundled.fetch_churn(server.url, SHA256).read_bytes() == BODY
    assert server.requests == 1


def test_a_failed_download_leaves_no_file_and_says_what_to_do(server):
    offline = f"http://127.0.0.1:{free_port()}"
    for url, sha256 in ((f"{server.url}/cut", SHA256), (server.url, "0" * 64), (offline, SHA256)):
        with pytest.raises(
            LogitlabError, match=r"data_regression.csv, or use dataset=churn_simulated"
        ):
            bundled.fetch_churn(url, sha256)
        assert not list(Path("cache").iterdir())


def test_an_edited_file_is_not_overwritten(server):
    bundled.fetch_churn(server.url, SHA256).write_text("edited")
    with pytest.raises(LogitlabError, match="not the published churn file"):
        bundled.fetch_churn(server.url, SHA256)


@pytest.mark.parametrize(
    ("name", "sizes"),
    [("iris", (50, 50, 50)), ("pima", (500, 268)), ("ads", (257, 143)), ("blobs", (200, 200))],
)
def test_published_class_sizes(name, sizes):
    assert problem_for(f"dataset={name}").facts.class_rows == sizes


def test_simulated_churn_follows_its_documented_coefficients():
    fitted = evaluate("dataset=churn_simulated", "dataset.rows=100000", *ALL_ROWS)
    stays, leaves = fitted.results.facts.class_rows
    assert leaves / (stays + leaves) == pytest.approx(0.13, abs=0.005)
    truth = bundled.SIMULATED_COEFFICIENTS | {"": bundled.SIMULATED_INTERCEPT}
    for _, term in terms_of(fitted).query("note == ''").iterrows():
        assert abs(term.coefficient - truth.get(term.column, 0)) < 4 * term.std_error
