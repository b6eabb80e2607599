"""fastembed, with MiniLM. Each request embeds sixteen sentences, one at a time."""

from fastembed import TextEmbedding

from benchmarks.programs.texts import SENTENCES


def load(folder):
    model = TextEmbedding("sentence-transformers/all-MiniLM-L6-v2", specific_model_path=folder)
    return lambda: list(model.embed(SENTENCES, batch_size=1))
