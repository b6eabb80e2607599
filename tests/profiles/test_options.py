import json
import os
import pickle

import onnx
import onnxruntime
import pytest

import ortcfg
from tests.models import X
from tests.native_options import config_entry, open_options
from tests.processes import python


def test_options_have_the_official_names_and_read_back():
    options = ortcfg.SessionOptions()
    options.intra_op_num_threads = 2
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.execution_mode = onnxruntime.ExecutionMode.ORT_PARALLEL
    options.add_session_config_entry("session.intra_op.allow_spinning", "true")
    copy = pickle.loads(pickle.dumps(options))
    assert (copy.graph_optimization_level, copy.execution_mode) == ("basic", "parallel")
    assert copy.get_session_config_entry("session.intra_op.allow_spinning") == "1"
    assert "session.intra_op_num_threads=2" in repr(copy)


@pytest.mark.parametrize(
    "name, enum, member, word",
    [
        ("graph_optimization_level", "GraphOptimizationLevel", "ORT_ENABLE_ALL", "all"),
        ("graph_optimization_level", "GraphOptimizationLevel", "ORT_DISABLE_ALL", "disabled"),
        ("execution_mode", "ExecutionMode", "ORT_PARALLEL", "parallel"),
    ],
)
def test_an_option_set_from_an_enum_reads_as_its_word(name, enum, member, word):
    options = ortcfg.SessionOptions()
    setattr(options, name, getattr(getattr(onnxruntime, enum), member))
    assert getattr(options, name) == getattr(pickle.loads(pickle.dumps(options)), name) == word
    setattr(options, name, None)
    assert getattr(options, name) is None


def test_a_misspelt_attribute_or_entry_is_an_error():
    options = ortcfg.SessionOptions()
    with pytest.raises(AttributeError, match="intra_op_num_threads"):
        options.intra_op_threads = 2
    with pytest.raises(ortcfg.ProfileError, match="allow_spinning"):
        options.add_session_config_entry("session.intra_op.allow_spining", "0")


def test_entries_reach_native_options_in_the_runtimes_spelling():
    profile = ortcfg.Profile(
        {
            "session.intra_op.allow_spinning": "true",
            "session.disable_prepacking": False,
            "optimization.disable_specified_optimizers": "ConstantFolding, MatMulAddFusion",
            "unchecked": {"new.entry": "é"},
        }
    )
    native = open_options(profile._settings)
    assert config_entry(native, "session.intra_op.allow_spinning") == "1"
    assert config_entry(native, "session.disable_prepacking") == "0"
    disabled = config_entry(native, "optimization.disable_specified_optimizers")
    assert disabled == "ConstantFolding;MatMulAddFusion"
    assert config_entry(native, "new.entry") == "é"


def optimized_ops(model, **settings):
    saving = {"optimized_model_filepath": "saved.onnx", "graph_optimization_level": "extended"}
    ortcfg.Session(model, {"session": saving | settings.pop("session", {}), **settings})
    return [node.op_type for node in onnx.load("saved.onnx").graph.node]


def test_the_level_changes_the_graph(dense):
    assert optimized_ops(dense) == ["FusedGemm"]
    assert optimized_ops(dense, session={"graph_optimization_level": "basic"}) == ["Gemm", "Relu"]
    assert optimized_ops(dense, session={"graph_optimization_level": 0})[0] == "MatMul"


@pytest.mark.parametrize(
    "both", [["ConstantFolding", "MatMulAddFusion"], "MatMulAddFusion,ConstantFolding"]
)
def test_every_listed_optimizer_is_really_disabled(tmp_path, both):
    from tests import models

    built = models.dense()
    built.graph.node[1].input[1] = "negated"
    built.graph.node.insert(0, models.node("Neg", ["b"], ["negated"]))
    path = models.save(built, tmp_path / "m.onnx")
    assert optimized_ops(path) == ["FusedGemm"]
    kept = optimized_ops(path, optimization={"disable_specified_optimizers": both})
    assert sorted(kept) == ["Add", "MatMul", "Neg", "Relu"]


def test_the_thread_count_starts_that_many_threads(dense):
    python(f"""
        alone = threads()
        session = ortcfg.Session({str(dense)!r}, {{"session.intra_op_num_threads": 5}})
        assert threads() == alone + 4
    """)


def test_a_free_dimension_is_fixed(dense):
    assert ortcfg.Session(dense, {"free_dimensions.batch": 2}).get_inputs()[0].shape == [2, 64]


def test_profiling_writes_a_trace(dense):
    settings = {"enable_profiling": True, "profile_file_prefix": "träce"}
    session = ortcfg.Session(dense, {"session": settings})
    session.run(None, {"x": X})
    path = session.end_profiling()
    assert path.startswith(os.path.abspath("träce"))
    with open(path) as trace:
        assert any(event["name"] == "model_run" for event in json.load(trace))
