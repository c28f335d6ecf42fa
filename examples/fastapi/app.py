from pathlib import Path

from fastapi import FastAPI, Request

from botgate import Decision, Gate
from botgate.asgi import BotGateMiddleware

app = FastAPI()
app.add_middleware(BotGateMiddleware, gate=Gate(config=Path(__file__).with_name("botgate.toml")))


@app.get("/")
@app.get("/private/report")
def show_decision(request: Request) -> Decision:
    return request.state.botgate
