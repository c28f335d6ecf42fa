"""Serve the FastAPI example on loopback, send it five kinds of visitor, and print each answer."""

import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx

PERSON = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"
CRAWLER = "Mozilla/5.0 (compatible; ExampleBot/1.0; +https://example.com/bot)"
VISITS = [
    ("A person, on a path closed to crawlers", PERSON, "198.51.100.4", "/private/report"),
    ("ExampleBot, from its published range", CRAWLER, "192.0.2.7", "/"),
    ("An impostor using ExampleBot's name", CRAWLER, "203.0.113.9", "/"),
    ("GPTBot, which robots.txt shuts out", "GPTBot/1.2", "198.51.100.8", "/"),
    ("ExampleBot again, within its burst", CRAWLER, "192.0.2.7", "/"),
    ("ExampleBot a third time, too hasty", CRAWLER, "192.0.2.7", "/"),
]


def show(answer):
    print(f"  {answer.status_code} {answer.reason_phrase}")
    if answer.status_code == 200:
        print(f"  The app saw: {answer.json()['detail']}")
        return
    if "retry-after" in answer.headers:
        print(f"  Retry-After: {answer.headers['retry-after']}")
    for line in answer.text.splitlines()[1:]:
        print(f"  {line}")


def main():
    folder = Path(__file__).with_name("fastapi")
    print(f"robots.txt:\n\n{(folder / 'robots.txt').read_text()}")
    with socket.create_server(("127.0.0.1", 0)) as listener, tempfile.TemporaryDirectory() as state:
        options = ["--fd", str(listener.fileno()), "--log-level", "warning"]
        server = subprocess.Popen(
            [sys.executable, "-m", "uvicorn", "app:app", *options],
            cwd=folder,
            env={**os.environ, "BOTGATE_STATE_DIR": state},
            pass_fds=[listener.fileno()],
        )
        try:
            site = f"http://127.0.0.1:{listener.getsockname()[1]}"
            with httpx.Client(base_url=site, timeout=30, trust_env=False) as client:
                for who, user_agent, address, path in VISITS:
                    print(f"{who}: GET {path} from {address}")
                    show(
                        client.get(
                            path, headers={"User-Agent": user_agent, "X-Forwarded-For": address}
                        )
                    )
        finally:
            server.terminate()
            server.wait()


if __name__ == "__main__":
    main()
