"""Runs npm's dynalite, a DynamoDB server, for the tests and benchmarks."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PACKAGE = Path(__file__).parent.parent / "tests" / "dynalite"


def dummy_settings(endpoint_url: str) -> dict[str, str]:
    """AWS settings under which a client can reach only that server, and reads nobody's real keys."""
    return {
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": endpoint_url,
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }


def use(monkeypatch, endpoint_url: str) -> None:
    """Replaces the environment's AWS settings with dummy ones."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in dummy_settings(endpoint_url).items():
        monkeypatch.setenv(name, value)


@contextmanager
def serving(latency_ms: int = 0) -> Iterator[str]:
    """Yields the URL of a new, empty server on a free loopback port. Installs dynalite if it is missing."""
    if not (PACKAGE / "node_modules" / "dynalite").is_dir():
        subprocess.run(["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund"], cwd=PACKAGE, check=True)
    command = ["node", PACKAGE / "serve.js", str(latency_ms)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        try:
            yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.terminate()
