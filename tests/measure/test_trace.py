from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper

from ortcfg.reports.trace import TraceResult
from ortcfg.results.trace_events import summarize
from tests import models
from tests.models import FLOAT, node, tensor

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


def call(start, length):
    return {"cat": "Session", "name": "model_run", "ts": start, "dur": length, "tid": 1}


def step(name, op, start, length, provider=CPU, thread=1):
    times = {"ts": start, "dur": length, "tid": thread}
    facts = {"op_name": op, "provider": provider}
    return {"cat": "Node", "name": f"{name}_kernel_time", "args": facts, **times}


def test_the_warm_up_is_left_out_and_a_subgraph_counts_once():
    events = [
        *(step("sin", "Sin", 0, 90_000), call(0, 99_000)),
        *(step("sin", "Sin", 100_100, 3000), step("sin", "Sin", 103_100, 3000)),
        step("loop", "Loop", 100_000, 7000),
        step("beside", "Cos", 100_200, 2000, thread=2),
        call(100_000, 8000),
    ]
    trace = summarize(events, warm_up_calls=1)
    assert [(node.name, node.ms) for node in trace.nodes] == [
        ("sin", 6),
        ("beside", 2),
        ("loop", 1),
    ]
    assert [span.label for span in trace.steps] == ["Sin", "Cos", "Sin"]
    assert [span.length for span in trace.calls] == [8]


@pytest.mark.parametrize("other, fallen", [(CUDA, ["pick"]), ("AzureExecutionProvider", [])])
def test_nodes_that_fell_back_to_the_cpu_are_named(other, fallen):
    events = [step("mix", "Conv", 0, 3000, other), step("pick", "TopK", 3000, 1000), call(0, 4000)]
    result = TraceResult("m.onnx", "p", [other, CPU], "", summarize(events, 0), {}, [])
    assert result.to_dict()["cpu_fallback"] == fallen
    said = "1 node fell back to the CPU, for 25% of that: pick (TopK)." in result.summary
    assert said == bool(fallen)


def test_time_outside_the_nodes_is_not_hidden():
    trace = summarize([step("mix", "Conv", 0, 1000, CUDA), call(0, 300_000)], 0)
    result = TraceResult("m.onnx", "p", [CUDA, CPU], "", trace, {}, [])
    assert result.summary.startswith("A call takes 300 ms, of which only 1 ms is inside nodes.")
    assert "waiting for the device" in result.notes[-1]


def test_trace_from_the_command_line(cli):
    def branch(op):
        inner = node(op, ["product"], [op], name=f"<b>{op}")
        return helper.make_graph([inner], op, [], [tensor(op, FLOAT, None)])

    nodes = [
        node("MatMul", ["x", "w"], ["product"], name="heavy"),
        node("If", ["flag"], ["y"], then_branch=branch("Neg"), else_branch=branch("Abs")),
    ]
    inputs = [tensor("x", FLOAT, ["batch", 256]), tensor("flag", TensorProto.BOOL, [])]
    model = models.model(nodes, inputs, [tensor("y", FLOAT, None)], {"w": np.eye(256, dtype="f")})
    models.save(model, Path("m.onnx"))
    ran = cli(*"trace model=m.onnx +profile=debug duration=0.05 report=t.html format=json".split())
    operators = ran.json["operators"]
    assert {(row["type"], row["provider"]) for row in operators} == {
        (name, CPU) for name in ("MatMul", "If", "Abs")
    }
    shares = [row["share"] for row in operators]
    assert shares == sorted(shares, reverse=True) and sum(shares) == pytest.approx(1)
    assert "Made up the input flag=False" in " ".join(ran.json["notes"])
    page = Path("t.html").read_text("utf-8")
    assert page.count("<svg") == 2 and "&lt;b&gt;Abs" in page and "<b>" not in page
    assert sorted(path.name for path in Path().iterdir()) == ["m.onnx", "t.html"]


def test_a_node_may_have_any_name(cli):
    names = ['say "hi"', "C:\\new\\", "\\u0041\\n", "a\r\nb\tc\x01", '"},\n{"cat" : "é']
    values = ["x", "a", "b", "c", "d", "y"]
    nodes = [node("Sin", [values[n]], [values[n + 1]], name=name) for n, name in enumerate(names)]
    ports = [tensor("x", FLOAT, [4])], [tensor("y", FLOAT, [4])]
    models.save(models.model(nodes, *ports), Path("m.onnx"))
    ran = cli("trace", "model=m.onnx", "duration=0.01", "format=json")
    assert sorted(row["name"] for row in ran.json["nodes"]) == sorted(names)


def test_trace_answers_first_and_takes_real_inputs(cli, dense):
    np.savez("in.npz", x=models.X)
    ran = cli("trace", f"model={dense}", "inputs=in.npz", "duration=0.01", "+profile=fast_start")
    assert ran.out.startswith("A call takes") and "batch=2" in ran.out
