"""Damaged input to each of our parsers gives a result or one of our errors, and nothing else."""

import json
import os
import random
from pathlib import Path

import pytest

import ortcfg
from ortcfg.formats.exchange import WRITABLE, export, import_file

ROUNDS = int(os.environ.get("ORTCFG_FUZZ_ROUNDS", "200"))  # Raise it for a longer search.

FRAGMENTS = [
    *r"""${ } [ ] { ( ) , : = ~ + ' " \ / . .. ??? * & &a *a <<: ? ! !!binary !!int !!bool !%ff
    # - | > --- @ null true 0 -1 1e999 nan é _self_ defaults: ${oc.create: ${oc.decode: ${.
    ${oc.select: ${now: range( glob( int( sort( extend_list( \377 \ud800 \u0000""".split(),
    *["\n", "\t", " ", "\n  ", "\0", "\x85", "\ufeff", "9" * 30, "9" * 5000],
]
JSON_VALUES = [None, True, 0, -1, 2.5, 1e300, float("nan"), 10**40, "", "x", "\ud800", [], {}]
JSON_VALUES += [[None], [[]], [["a", 1]], [{}], {"": {}}, {"a": []}]

PROFILE = """\
description: A ${session.logid} profile.
defaults: [low_cpu, {/profile: stock}, _self_]
session: &a
  logid: ${oc.env:ABSENT,'a b'}
  <<: {enable_mem_pattern: off, inter_op_num_threads: 2}
providers:
  - cuda: {device_id: 0, gpu_mem_limit: '${oc.decode:"10"}'}
  - cpu
free_dimensions: {batch: 1}
custom_ops_libraries: ${oc.create:'[a.so, b.so]'}
"""
OVERRIDES = [
    "+profile=[low_cpu,stock]",
    "session.logid='a ${cache.enabled}'",
    "providers=[{cuda:{device_id:1}},cpu]",
    "session={intra_op_num_threads:int(2.0)}",
    "run.memory.enable_memory_arena_shrinkage=cpu:0;gpu:0",
    "~session.logid",
]
TRITON = """\
backend: "onnxruntime" max_batch_size: 8
instance_group { kind: 1 gpus: [ 0 ] count: 2 }
model_operations { op_library_filename: "a.so" }
parameters { key: "intra_op_thread_count" value { string_value: "4" } }
parameters { key: "cudnn_conv_algo_search" value { string_value: "1" } }
optimization { graph { level: 1 } execution_accelerators { gpu_execution_accelerator {
  name: "tensorrt" parameters { key: "precision_mode" value: "FP16" } } } }
"""
_GENAI_OPTIONS = {
    "intra_op_num_threads": 2,
    "log_severity_level": 1,
    "graph_optimization_level": "ORT_ENABLE_ALL",
    "enable_profiling": "p",
    "custom_ops_library": "a.so",
    "ep.context_file_path": "c.onnx",
    "session.force_spinning_stop": "1",
    "provider_options": [{"cuda": {"device_id": "0"}}],
}
GENAI = {"model": {"decoder": {"session_options": _GENAI_OPTIONS, "run_options": {"a": "1"}}}}
_OLIVE_SETTINGS = {
    "execution_provider": ["CUDAExecutionProvider", ["CPUExecutionProvider", {}]],
    "provider_options": [{"device_id": 0}, {}],
    "session_options": {
        "execution_mode": 1,
        "intra_op_num_threads": 2,
        "graph_optimization_level": 99,
        "enable_profiling": True,
        "extra_session_config": {"session.force_spinning_stop": "1"},
    },
}
OLIVE = {"config": {"inference_settings": _OLIVE_SETTINGS}}


def damaged_text(text, draw):
    for _ in range(draw.randint(0, 2)):
        start = draw.randrange(len(text) + 1)
        end = start + draw.choice([0, 0, 1, 4])
        text = text[:start] + draw.choice(FRAGMENTS) + text[end:]
    return text


def damaged_json(node, draw):
    if draw.random() < 0.04:
        return draw.choice(JSON_VALUES)
    if isinstance(node, dict):
        return {key: damaged_json(item, draw) for key, item in node.items()}
    if isinstance(node, list):
        return [damaged_json(item, draw) for item in node]
    return node


def fuzz(damage, read):
    """Whatever is accepted must also be fit to save and to export."""
    draw, accepted = random.Random(0), 0
    for _ in range(ROUNDS):
        text = damage(draw)
        try:
            profile = read(text)
        except ortcfg.OrtcfgError as error:
            assert str(error)
            continue
        except Exception as error:
            raise AssertionError(f"{text!r:.2000}") from error
        accepted += 1
        profile.save("saved/profile/p.yaml", overwrite=True)
        assert ortcfg.load_profile("p", config_dir="saved") == profile, text
        for to in WRITABLE:
            export(profile._settings, to, allow_loss=True)
    assert 0 < accepted < ROUNDS


def read_other_tools_file(text):
    Path("file").write_text(text, "utf-8")
    for tool in WRITABLE.values():
        tool.is_only_an_export(text)
    return import_file("file").profile


def test_profiles(profiles):
    fuzz(
        lambda draw: damaged_text(PROFILE, draw),
        lambda text: ortcfg.load_profile("p", config_dir=profiles(p=text)),
    )


def test_overrides():
    fuzz(
        lambda draw: damaged_text(draw.choice(OVERRIDES), draw),
        lambda text: ortcfg.load_profile("fast_start", [text]),
    )


def test_names():
    fuzz(lambda draw: damaged_text("low_cpu", draw), ortcfg.load_profile)


@pytest.mark.parametrize(
    "text", [TRITON, json.dumps(GENAI), json.dumps(OLIVE)], ids=["triton", "genai", "olive"]
)
def test_the_text_of_other_tools_files(text):
    fuzz(lambda draw: damaged_text(text, draw), read_other_tools_file)


@pytest.mark.parametrize("document", [GENAI, OLIVE], ids=["genai", "olive"])
def test_the_structure_of_other_tools_files(document):
    fuzz(lambda draw: json.dumps(damaged_json(document, draw)), read_other_tools_file)
