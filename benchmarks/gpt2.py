"""GPT-2's weights as an ONNX decoder with a KV cache. The usual exporters need PyTorch."""

from pathlib import Path

import numpy as np
import onnx
from safetensors.numpy import load_file

LAYERS, HEADS, HEAD_SIZE = 6, 12, 64
_CACHE = f"float[1,{HEADS},%s,{HEAD_SIZE}]"

_START = """
    tokens = Gather(wte_weight, input_ids)
    places = Gather(wpe_weight, position_ids)
    state0 = Add(tokens, places)
    last = ReduceMax<keepdims=0>(position_ids)
    count = Add(last, one)
    keys = Range(zero, count, one)
    queries = Transpose(position_ids)
    is_visible = LessOrEqual(keys, queries)
    mask = Where(is_visible, seen, hidden)
"""
# A # stands for the layer's number.
_LAYER = """
    normal# = LayerNormalization(state#, h_#_ln_1_weight, h_#_ln_1_bias)
    product# = MatMul(normal#, h_#_attn_c_attn_weight)
    joined# = Add(product#, h_#_attn_c_attn_bias)
    rows# = Reshape(joined#, by_head)
    heads# = Transpose<perm=[0,2,1,3]>(rows#)
    query#, key#, value# = Split<axis=1, num_outputs=3>(heads#)
    present_key# = Concat<axis=2>(past_key#, key#)
    present_value# = Concat<axis=2>(past_value#, value#)
    turned# = Transpose<perm=[0,1,3,2]>(present_key#)
    scores# = MatMul(query#, turned#)
    scaled# = Mul(scores#, scale)
    masked# = Add(scaled#, mask)
    attention# = Softmax(masked#)
    mixed# = MatMul(attention#, present_value#)
    by_token# = Transpose<perm=[0,2,1,3]>(mixed#)
    flat# = Reshape(by_token#, by_token)
    projected# = MatMul(flat#, h_#_attn_c_proj_weight)
    attended# = Add(projected#, h_#_attn_c_proj_bias)
    middle# = Add(state#, attended#)
    again# = LayerNormalization(middle#, h_#_ln_2_weight, h_#_ln_2_bias)
    wide# = MatMul(again#, h_#_mlp_c_fc_weight)
    shifted# = Add(wide#, h_#_mlp_c_fc_bias)
    active# = Gelu<approximate="tanh">(shifted#)
    narrow# = MatMul(active#, h_#_mlp_c_proj_weight)
    fed# = Add(narrow#, h_#_mlp_c_proj_bias)
    NEXT = Add(middle#, fed#)
"""
_END = f"""
    final = LayerNormalization(state{LAYERS}, ln_f_weight, ln_f_bias)
    logits = MatMul(final, vocabulary)
"""


def save_decoder(safetensors: str, path: Path) -> None:
    names = [f"{kind}{layer}" for layer in range(LAYERS) for kind in ("key", "value")]
    past = ", ".join(f"{_CACHE % 'past'} past_{name}" for name in names)
    present = ", ".join(f"{_CACHE % 'total'} present_{name}" for name in names)
    layers = [_LAYER.replace("#", str(n)).replace("NEXT", f"state{n + 1}") for n in range(LAYERS)]
    model = onnx.parser.parse_model(f"""
        <ir_version: 9, opset_import: ["": 20]>
        decoder (int64[1,new] input_ids, int64[1,new] position_ids, {past})
            => (float[1,new,50257] logits, {present})
        <int64 zero = {{0}}, int64 one = {{1}}, float seen = {{0}}, float hidden = {{-1e9}},
         float scale = {{0.125}}, int64[4] by_head = {{1, -1, {3 * HEADS}, {HEAD_SIZE}}},
         int64[3] by_token = {{1, -1, {HEADS * HEAD_SIZE}}}>
        {{ {_START} {"".join(layers)} {_END} }}""")
    weights = {
        name.removeprefix("transformer.").replace(".", "_"): array
        for name, array in load_file(safetensors).items()
    }
    weights["vocabulary"] = np.ascontiguousarray(weights["wte_weight"].T)
    used = {name for node in model.graph.node for name in node.input}
    for name in sorted(used & weights.keys()):
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights[name], name))
    onnx.save(model, path, save_as_external_data=True, location=f"{path.name}.data")
