"""A web service whose workers share one copy of the weights, and split the cores.

    MODEL=model.onnx DEADLINE=0.5 WEB_CONCURRENCY=4 uvicorn service:app
    curl localhost:8000/run -d '{"x": [[1, 2, 3]]}'

A request that takes longer than DEADLINE seconds gets status 504. Its run is stopped, so the next
request finds the CPU free.

uvicorn and the many_workers profile both read WEB_CONCURRENCY. Needs starlette and uvicorn.
"""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

import ortcfg

DEADLINE = float(os.environ.get("DEADLINE", 30))


@asynccontextmanager
async def lifespan(app: Starlette) -> AsyncIterator[dict[str, ortcfg.Session]]:
    with ortcfg.Session(os.environ["MODEL"], "many_workers") as session:
        yield {"session": session}


async def run(request: Request) -> JSONResponse:
    try:
        outputs = await request.state.session.arun(None, await request.json(), timeout=DEADLINE)
    except TimeoutError as error:
        return JSONResponse({"error": str(error)}, status_code=504)
    except (ValueError, ortcfg.OrtError) as error:
        return JSONResponse({"error": str(error)}, status_code=400)
    return JSONResponse({"outputs": [output.tolist() for output in outputs]})


app = Starlette(routes=[Route("/run", run, methods=["POST"])], lifespan=lifespan)
