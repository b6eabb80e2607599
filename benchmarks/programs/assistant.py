"""Two models in one program: it listens all the time, and embeds a sentence now and then."""

from itertools import count

from benchmarks.programs import embedding, streaming

CHUNKS_PER_SENTENCE = 16


def load(folder):
    listen, embed, chunks = streaming.load(), embedding.load(folder), count()

    def request():
        outputs = listen()
        return outputs + embed() if next(chunks) % CHUNKS_PER_SENTENCE == 0 else outputs

    return request
