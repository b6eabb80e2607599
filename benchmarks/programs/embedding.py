"""fastembed, with MiniLM."""

from fastembed import TextEmbedding

SENTENCE = "A short sentence of about twenty tokens, such as a search box sends to its service."


def load(folder):
    model = TextEmbedding("sentence-transformers/all-MiniLM-L6-v2", specific_model_path=folder)
    return lambda: list(model.embed([SENTENCE]))
