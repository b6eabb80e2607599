"""distilgpt2 with a KV cache: each request is a long prompt, and then one step for each token."""

import time

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from benchmarks.programs.texts import SENTENCES

PROMPT_TOKENS, NEW_TOKENS = 500, 24
figures = {"prompt ms": [], "step ms": [], "step CPU ms": []}


def load(model, tokenizer):
    session = onnxruntime.InferenceSession(model)
    prompt = np.array([Tokenizer.from_file(tokenizer).encode(" ".join(SENTENCES * 2)).ids])
    names = [node.name for node in session.get_inputs()[2:]]

    def generate():
        ids, seen, tokens = prompt[:, :PROMPT_TOKENS], 0, []
        cache = [np.zeros((1, 12, 0, 64), np.float32)] * len(names)
        for step in range(NEW_TOKENS):
            feed = {"input_ids": ids, "position_ids": np.arange(seen, seen + ids.size)[None]}
            started, cpu = time.perf_counter(), time.process_time()
            logits, *cache = session.run(None, feed | dict(zip(names, cache, strict=True)))
            figures["step ms" if step else "prompt ms"].append(
                (time.perf_counter() - started) * 1000
            )
            if step:
                figures["step CPU ms"].append((time.process_time() - cpu) * 1000)
            else:
                predictions = logits[0].argmax(1)  # of the next token, at each place in the prompt
            seen, ids = seen + ids.size, logits[:, -1].argmax(1)[None]
            tokens.append(ids.item())
        return [predictions, np.array(tokens)]

    return generate
