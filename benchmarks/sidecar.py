"""Requests a second under wrk. Each contestant has one core; wrk and the upstream share another."""

import os
import re
import shutil
import statistics
import subprocess
import sys
from contextlib import ExitStack

from benchmarks import traffic
from benchmarks.timing import against, heading, row
from tests.support import BROWSER, GOOGLEBOT, servers

ROUNDS, SECONDS = 3, 2


def _wrk(server, connections, *headers):
    command = ["wrk", "-t1", f"-c{connections}", f"-d{SECONDS}s", "--timeout", "10s"]
    command += [part for header in headers for part in ("-H", header)]
    report = subprocess.check_output(
        [*command, f"http://127.0.0.1:{server.address}/page"], text=True
    )
    broken = re.search(r"Socket errors: (.*)", report)
    refused = re.search(r"Non-2xx or 3xx responses: (\d+)", report)
    errors = sum(map(int, re.findall(r"\d+", broken[1]))) if broken else 0
    return (
        float(re.search(r"Requests/sec: +(\S+)", report)[1]),
        errors,
        int(refused[1] if refused else 0),
    )


def run(folder):
    if not shutil.which("wrk"):
        sys.exit("this benchmark needs wrk, nginx and Caddy")
    site, cores = traffic.Site(folder), sorted(os.sched_getaffinity(0))
    app, front = servers.free_port(), servers.free_port()
    upstream = f"http://127.0.0.1:{app}"
    answer = f"keepalive_requests 1000000; return 200 {'x' * 1024};"
    page = f"server {{ listen 127.0.0.1:{app}; {answer} }}"
    caddyfile = (
        f"{{\nadmin off\n}}\nhttp://:{front} {{\nbind 127.0.0.1\nreverse_proxy {upstream}\n}}"
    )
    quiet = "--no-access-log", "--lifespan", "off"
    with ExitStack() as stack:
        stack.callback(os.sched_setaffinity, 0, cores)
        os.sched_setaffinity(0, cores[-1:])
        caddy, usual, proxy, auth = (
            stack.enter_context(server)
            for server in (
                servers.caddy(folder, caddyfile, front),
                servers.uvicorn("benchmarks.httpx_proxy:app", *quiet, env={"UPSTREAM": upstream}),
                servers.sidecar("--upstream", upstream, settings=site.settings),
                servers.sidecar("--forward-auth", settings=site.settings),
            )
        )
        os.sched_setaffinity(0, cores[:1])
        stack.enter_context(servers.nginx(folder, page, app))
        person = f"User-Agent: {BROWSER}", "X-Forwarded-For: 203.0.113.9"
        crawler = (
            f"User-Agent: {GOOGLEBOT}",
            f"X-Forwarded-For: {site.networks['google-common'][0][0]}",
        )
        question = "X-Forwarded-Uri: /page"
        loads = {
            "Caddy, proxying": (caddy, *person),
            "botgate, proxying a browser": (proxy, *person),
            "botgate, proxying a verified crawler": (proxy, *crawler),
            "botgate, forward-auth": (auth, *person, question),
            "botgate, logged refusals": (auth, crawler[0], person[1], question),
            "uvicorn + httpx, proxying": (usual, *person),
        }
        results = {(name, connections): [] for connections in (64, 256) for name in loads}
        for _ in range(ROUNDS):
            for (name, connections), runs in results.items():
                runs.append(_wrk(loads[name][0], connections, *loads[name][1:]))
                if loads[name][0] is usual:  # its backlog would take the next contestant's core
                    usual.kill()
                    os.sched_setaffinity(0, cores[-1:])
                    usual.start()
                    os.sched_setaffinity(0, cores[:1])
    _report(loads, results)


def _report(loads, results):
    rates = {key: statistics.median(run[0] for run in runs) for key, runs in results.items()}
    heading(
        "Sidecar, requests a second",
        "Server",
        "64 connections",
        "256",
        "Errors",
        "Against Caddy (target)",
    )
    targets = (None, 0.5, 0.5, 2, 1.5, None)
    for name, target in zip(loads, targets, strict=True):
        runs = results[name, 64] + results[name, 256]
        errors = sum(broken + refused * ("refusals" not in name) for _, broken, refused in runs)
        ratio = against(rates[name, 64] / rates["Caddy, proxying", 64], target) if target else ""
        row(name, rates[name, 64], rates[name, 256], errors, ratio)
    ours = "botgate, proxying a browser"
    lead = rates[ours, 64] / rates["uvicorn + httpx, proxying", 64]
    print(f"\nProxying against uvicorn + httpx: {against(lead, 10)}.")
    print(f"Kept at 256 connections: {against(rates[ours, 256] / rates[ours, 64], 0.8)}.")
