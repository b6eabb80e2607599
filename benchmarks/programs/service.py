"""A web service around fastembed: MODEL=FOLDER gunicorn benchmarks.programs.service:app"""

import json
import os

from benchmarks.programs import embedding

request = embedding.load(os.environ["MODEL"])


def app(environ, start_response):
    [vector] = request()
    start_response("200 OK", [("Content-Type", "application/json")])
    return [json.dumps({"worker": os.getpid(), "vector": vector.tolist()}).encode()]
