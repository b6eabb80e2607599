"""Which of a program's config entries are called faults, and which are not."""

import onnxruntime
import pytest

from ortcfg.recording.config_entries import fault_of_entry
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.declaration import Route


@pytest.fixture
def library(tmp_path, monkeypatch):
    """A runtime that holds no key, so that only our lists can know one."""
    path = tmp_path / "libonnxruntime.so"
    path.write_bytes(b"\0enable_mem_reuse\0")
    monkeypatch.setenv("ORTCFG_LIBRARY", str(path))
    return path


@pytest.mark.parametrize(
    "key",
    [
        "session.compile_only",
        "session.function_expansion_node_limit",
        "session.moe.offload.source_root",
        "session.paged_attention.skip_input_sanitizer",
        "mlas.nchwc_depthwise_sliding",
        "model_root",
        "ep.cuda.fpa_intb_gemv_paired_k",
        "ep.dml.enable_graph_capture",
        "ep.webgpuexecutionprovider.enableInt64",
    ],
)
def test_a_key_that_something_reads_is_no_fault(library, key):
    assert fault_of_entry(key, "1") is None


@pytest.mark.parametrize(
    "key, advice",
    [
        ("session.intra_op.allow_spining", "'session.intra_op.allow_spinning'?"),
        ("session.function_expansion_nod_limit", "'session.function_expansion_node_limit'?"),
        ("ep.context_enabled", "'ep.context_enable'?"),
        ("ep.enable_context", "Correct or remove"),
        ("ep.cuda.fpa_intb_gem", "'ep.cuda.fpa_intb_gemm'?"),
        ("session.go_faster", "Correct or remove"),
        ("enable_mem_reuse", "Correct or remove"),
        ("cache.enabled", "Correct or remove"),
        ("free_dimensions.batch", "Correct or remove"),
        ("unchecked.session.x", "Correct or remove"),
        ("gpu_graph_id", "add_run_config_entry('gpu_graph_id', '1')"),
        ("intra_op_num_threads", "options.intra_op_num_threads"),
        ("log_severity_level", "options.log_severity_level"),
        ("session.log_id", "options.logid"),
    ],
)
def test_a_mistake_is_found(library, key, advice):
    _, remedy = fault_of_entry(key, "1")
    assert advice in remedy


@pytest.mark.parametrize("name", ["libonnxruntime.so", "libonnxruntime_providers_cuda.so"])
def test_a_key_that_a_newer_runtime_adds_is_no_fault(library, name):
    key = "session.disable_prepacking_v2"
    assert fault_of_entry(key, "1")
    library.with_name(name).write_bytes(f"\0{key}\0".encode())
    assert fault_of_entry(key, "1") is None
    assert fault_of_entry(key[:-1], "1")


# These are the values that the C API takes in such an entry, and none is the default.
TYPED_ENTRIES = {
    "session.intra_op_num_threads": "3",
    "session.inter_op_num_threads": "3",
    "session.use_per_session_threads": "0",
    "session.execution_mode": "parallel",
    "session.enable_cpu_mem_arena": "0",
    "session.enable_mem_pattern": "0",
    "session.graph_optimization_level": "disable_all",
    "session.use_deterministic_compute": "1",
    "session.optimized_model_filepath": "saved.onnx",
    "session.log_id": "mine",
    "session.log_severity_level": "3",
    "session.log_verbosity_level": "2",
    "session.enable_profiling": "a_prefix",
}


@pytest.mark.parametrize("key, text", TYPED_ENTRIES.items())
def test_the_python_api_does_ignore_a_typed_option_given_as_an_entry(dense, key, text):
    attribute, options = CATALOGUE[key].attribute, onnxruntime.SessionOptions()
    assert CATALOGUE[key].route is Route.TYPED
    if not hasattr(options, attribute):
        pytest.skip(f"this runtime has no {attribute}")
    default = getattr(options, attribute)
    options.add_session_config_entry(key, text)
    used = onnxruntime.InferenceSession(dense, options).get_session_options()
    assert getattr(used, attribute) == default
    assert f"set the attribute options.{attribute}" in fault_of_entry(key, text)[1]
