"""A web service whose workers share one copy of the weights, and split the cores.

    MODEL=model.onnx WEB_CONCURRENCY=4 uvicorn service:app
    curl localhost:8000/run -d '{"x": [[1, 2, 3]]}'

uvicorn and the many_workers profile both read WEB_CONCURRENCY. Needs starlette and uvicorn.
"""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

import ortcfg


@asynccontextmanager
async def lifespan(app: Starlette) -> AsyncIterator[dict[str, ortcfg.Session]]:
    # Each worker opens its own session, because threads do not survive a fork.
    with ortcfg.Session(os.environ["MODEL"], "many_workers") as session:
        yield {"session": session}


async def run(request: Request) -> JSONResponse:
    try:
        outputs = await run_in_threadpool(request.state.session.run, None, await request.json())
    except (ValueError, ortcfg.OrtError) as error:
        return JSONResponse({"error": str(error)}, status_code=400)
    return JSONResponse({"outputs": [output.tolist() for output in outputs]})


app = Starlette(routes=[Route("/run", run, methods=["POST"])], lifespan=lifespan)
