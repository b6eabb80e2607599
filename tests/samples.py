"""Valid values for any setting of the catalogue."""

from ortcfg.settings import kinds
from ortcfg.settings.catalogue import CATALOGUE
from ortcfg.settings.declaration import Route

_BY_KEY = {
    "providers": [["cpu"]],
    "custom_ops_libraries": [["libmissing.so"]],
    "free_dimensions.batch": [2],
    "optimization.disable_specified_optimizers": [["ConstantFolding", "MatMulAddFusion"]],
    "optimization.enable_memory_probe_recompute_config": ["1:0"],
    "run.memory.enable_memory_arena_shrinkage": ["cpu:0"],
    "session.intra_op_thread_affinities": ["1"],
    "session.max_shape_override": ["x:[8,64]", "absent:[]"],
    "session.resource_cuda_partitioning_settings": ["1000,", ",stats.csv"],
    "session.layer_assignment_settings": ["cpu(a,b)", "gpu(a);cpu(b)"],
    "session.name_based_layer_assignment": ["cpu(a,b)"],
    "session.moe.offload.node_overrides": ["node:max_resident_slots=8"],
    "session.qdq_matmulnbits_block_size": [32, -1, 0],
    "ep.nnapi.partitioning_stop_ops": [["Relu", "Add"]],
    "unchecked.future.entry": ["value"],
}

KEYS = [
    {"free_dimensions.*": "free_dimensions.batch", "unchecked.*": "unchecked.future.entry"}.get(
        key, key
    )
    for key, setting in CATALOGUE.settings.items()
    if setting.route is not Route.NOTE
]


def values(key):
    """An ordinary value first, and then the edges."""
    return _BY_KEY.get(key) or _values(CATALOGUE[key].kind, key)


def _values(kind, key):
    if kind is kinds.THREADS:
        return [2, 1, 0, "auto", 9]
    if isinstance(kind, kinds.Flag):
        return [True, False]
    if isinstance(kind, kinds.Integer):
        return [kind.low + kind.step, kind.low, kind.high]
    if isinstance(kind, kinds.Number):
        return [0.5, kind.low, kind.high]
    if isinstance(kind, kinds.Choice):
        return list(kind.words)
    if isinstance(kind, kinds.ListOf):
        return [[item] for item in _values(kind.item, key)]
    return [key.replace(".", "-"), "é è"]
