"""What must hold for a plain install, with no extras. Run from a scratch folder."""

import os
import subprocess
import sys
from pathlib import Path

import botgate

os.environ.update(BOTGATE_OFFLINE="true", BOTGATE_STATE_DIR="state")
assert Path(botgate.__file__).is_relative_to(sys.prefix)
assert Path(botgate.__file__).with_name("py.typed").exists()


def site(environ, start_response):
    start_response("200 OK", [])
    return [b"User-agent: *\nDisallow: /private\nCrawl-delay: 60\n"]


def status(path, user_agent):
    lines = []
    application({"PATH_INFO": path, "HTTP_USER_AGENT": user_agent}, lambda *a: lines.append(a[0]))
    return int(lines[0][:3])


def run(*arguments, **env):
    command = [Path(sys.executable).with_name("botgate"), *arguments]
    return subprocess.run(command, env={**os.environ, **env}, capture_output=True, text=True)


application = botgate.wsgi.BotGateMiddleware(site, botgate.Gate(store="memory"))
assert [status(path, "AcmeBot/1") for path in ("/private", "/", "/", "/")] == [403, 200, 200, 429]
assert status("/private", "Mozilla/5.0 (X11; Linux x86_64) Firefox/140.0") == 200

Path("robots.txt").write_text("User-agent: GPTBot\nDisallow: /\n")
Path("log").write_text(
    '192.0.2.1 - - [01/Jan/2027:00:00:00 +0000] "GET / HTTP/1.1" 200 1 "-" "GPTBot/1.2"\n'
)
assert run("check", "/", "-A", "GPTBot/1.2", "--robots", "robots.txt").returncode == 1
assert run("lint", "robots.txt").returncode == 0
assert "refused 1 of 1" in run("replay", "log", "--robots", "robots.txt", "--html", "page").stdout

refusal = run("serve", "--upstream", "http://127.0.0.1:1")
assert refusal.returncode == 2
messages = {"sidecar": refusal.stderr.strip()}
for extra, settings in {
    "redis": {"store": "redis://127.0.0.1:1"},
    "metrics": {"metrics": True},
    "signatures": {"bots": [{"name": "OurAgent", "signature_agent": "https://agent.test"}]},
}.items():
    try:
        botgate.Gate(**settings)
    except botgate.ConfigError as error:
        messages[extra] = str(error)
assert len(messages) == 4
for extra, message in messages.items():
    assert f'pip install ".[{extra}]"' in message and "\n" not in message, message

signed = botgate.Gate().check("/", "Mozilla/5.0", headers={"Signature-Input": "a=()"})
assert signed.detail.startswith("robots.txt does not bind"), signed
