"""Writes a tiny Llama with random 8-bit weights and no tokenizer, for llama-bench."""

import sys

import gguf
import numpy

LAYERS, WIDTH, FEED_FORWARD, VOCABULARY = 2, 256, 512, 512
HEADS, KV_HEADS, HEAD_WIDTH = 4, 2, 64
LAYER_MATRICES = {
    "attn_q": (WIDTH, WIDTH),
    "attn_k": (KV_HEADS * HEAD_WIDTH, WIDTH),
    "attn_v": (KV_HEADS * HEAD_WIDTH, WIDTH),
    "attn_output": (WIDTH, WIDTH),
    "ffn_gate": (FEED_FORWARD, WIDTH),
    "ffn_up": (FEED_FORWARD, WIDTH),
    "ffn_down": (WIDTH, FEED_FORWARD),
}

writer = gguf.GGUFWriter(sys.argv[1], "llama")
random = numpy.random.default_rng(0)


def add_matrix(name, shape):
    weights = 0.02 * random.standard_normal(shape, numpy.float32)
    kind = gguf.GGMLQuantizationType.Q8_0
    quantized = gguf.quants.quantize(weights, kind)
    writer.add_tensor(f"{name}.weight", quantized, raw_dtype=kind)


def add_norm(name):
    writer.add_tensor(f"{name}.weight", numpy.ones(WIDTH, numpy.float32))


writer.add_context_length(512)
writer.add_embedding_length(WIDTH)
writer.add_block_count(LAYERS)
writer.add_feed_forward_length(FEED_FORWARD)
writer.add_head_count(HEADS)
writer.add_head_count_kv(KV_HEADS)
writer.add_layer_norm_rms_eps(1e-5)
writer.add_rope_dimension_count(HEAD_WIDTH)
writer.add_vocab_size(VOCABULARY)
writer.add_tokenizer_model("none")

add_matrix("token_embd", (VOCABULARY, WIDTH))
add_norm("output_norm")
add_matrix("output", (VOCABULARY, WIDTH))
for layer in range(LAYERS):
    add_norm(f"blk.{layer}.attn_norm")
    add_norm(f"blk.{layer}.ffn_norm")
    for name, shape in LAYER_MATRICES.items():
        add_matrix(f"blk.{layer}.{name}", shape)

writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
