"""`botgate replay`, as a whole command, start-up included."""

import json
import os
import subprocess
import sys
import time

from benchmarks import traffic
from benchmarks.timing import against, heading, row
from tests.support import as_environment

TARGET = 150_000


def _combined(visit, at):
    when = time.strftime("%d/%b/%Y:%H:%M:%S +0000", time.gmtime(at))
    request = f'"GET {visit.path} HTTP/1.1" 200 5120'
    return f'{visit.address} - - [{when}] {request} "https://example.com/" "{visit.user_agent}"\n'


def _caddy(visit, at):
    headers = {name.title(): [value] for name, value in traffic.header_lines(visit)[2:7]}
    request = {
        "remote_ip": visit.address,
        "method": "GET",
        "host": "example.com",
        "uri": visit.path,
    }
    return (
        json.dumps(
            {"ts": at, "request": {**request, "headers": headers}, "size": 5120, "status": 200}
        )
        + "\n"
    )


def _measure(site, log, visits, lines, form):
    with log.open("w") as file:
        for start in range(0, lines, 10_000):
            file.writelines(
                form(v, 1.79e9 + (start + n) / 20) for n, v in enumerate(visits(10_000))
            )
    # Through a small launcher, as a child's peak memory starts from its parent's.
    script = "import resource, subprocess, sys; subprocess.check_call(sys.argv[1:]); "
    script += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)"
    command = [
        sys.executable,
        "-c",
        script,
        sys.executable,
        "-m",
        "botgate",
        "replay",
        log,
        "--json",
    ]
    began = time.perf_counter()
    done = subprocess.run(
        command,
        env={**os.environ, **as_environment(site.settings)},
        capture_output=True,
        check=True,
    )
    rate = lines / (time.perf_counter() - began)
    assert json.loads(done.stdout)["requests"] == lines
    return rate, against(rate / TARGET, 1), int(done.stderr.split()[-1]) / 1024


def run(folder):
    heading("Replay", "Log", "Lines a second", f"Against {TARGET:,}", "Peak MB")
    site = traffic.Site(folder)
    for label, share, unique, lines, form in [
        ("1 million lines, 30% bots, repeated", 0.3, False, 10**6, _combined),
        ("10 million lines, 30% bots, repeated", 0.3, False, 10**7, _combined),
        ("1 million lines, 30% bots, never repeated", 0.3, True, 10**6, _combined),
        ("1 million lines, bots only, repeated", 1, False, 10**6, _combined),
        ("1 million lines of Caddy's JSON, 30% bots, repeated", 0.3, False, 10**6, _caddy),
    ]:
        row(label, *_measure(site, folder / "log", site.visits(share, unique), lines, form))
