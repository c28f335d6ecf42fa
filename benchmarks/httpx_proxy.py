"""The usual Python reverse proxy, as a peer for the sidecar."""

import os

import httpx

client = httpx.AsyncClient(base_url=os.environ["UPSTREAM"], trust_env=False, timeout=60)


async def app(scope, receive, send):
    answer = await client.request(scope["method"], scope["path"], headers=scope["headers"])
    await send(
        {"type": "http.response.start", "status": answer.status_code, "headers": answer.headers.raw}
    )
    await send({"type": "http.response.body", "body": answer.content})
