"""Session.run against InferenceSession.run, under the same settings, in one process."""

import time

import onnxruntime

import ortcfg
from benchmarks import models
from benchmarks.method import Figures, heading, interleaved, report


def compare(label: str, model: str, feed: dict, profile: str, calls: int, target: float) -> None:
    sessions = {
        "ortcfg": ortcfg.Session(model, profile),
        "official": onnxruntime.InferenceSession(model, **ortcfg.onnxruntime_kwargs(profile)),
    }

    def sample(side: str) -> Figures:
        run, started = sessions[side].run, time.perf_counter()
        for _ in range(calls):
            run(None, feed)
        return {"us/call": (time.perf_counter() - started) / calls * 1e6}

    samples = interleaved(sample, list(sessions), rounds=100)
    report(f"{label}: official / ortcfg", "us/call", samples["official"], samples["ortcfg"], target)


if __name__ == "__main__":
    heading()
    # Under `default`, the idle session's workers do not spin during the other's turn.
    compare("sigmoid.onnx", models.sigmoid(), models.sigmoid_feed(), "default", 10_000, 1.8)
    compare("MiniLM 1x32", models.minilm(), models.tokens(), "default", 10, 0.97)
