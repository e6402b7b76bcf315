"""Set up the chat model that tests/real_model runs: llama.cpp's server, and SmolLM2.

    python scripts/set_up_test_model.py

It needs the `local` and `test` extras, and either `llama-server` or `micromamba` on the PATH. It
does only what is not yet done.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
FOLDER = CACHE / "casewright-test-model"
SERVER = Path(shutil.which("llama-server") or FOLDER / "llama" / "bin" / "llama-server")
WEIGHTS = FOLDER / "smollm2-135m.gguf"


def install_server():
    if not (micromamba := shutil.which("micromamba")):
        sys.exit("put llama-server on the PATH, or micromamba to install it with")
    command = [micromamba, "create", "--yes", "--quiet", "--prefix", FOLDER / "llama"]
    channel = ["--override-channels", "--channel", "conda-forge"]
    subprocess.run([*command, *channel, "llama.cpp=*=cpu*"], check=True)


def convert_model():
    """conda-forge's llama.cpp has no converter, and this one architecture takes few lines."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import gguf
    from huggingface_hub import snapshot_download

    source = Path(snapshot_download(MODEL, allow_patterns=["*.json", "model.safetensors"]))
    config = json.loads((source / "config.json").read_bytes())
    partial = WEIGHTS.with_suffix(".partial")
    writer = gguf.GGUFWriter(partial, "llama")
    describe_network(writer, config)
    describe_vocabulary(writer, source)
    add_weights(writer, source, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    partial.replace(WEIGHTS)


def describe_network(writer, config):
    for key, add in {
        "num_hidden_layers": writer.add_block_count,
        "hidden_size": writer.add_embedding_length,
        "intermediate_size": writer.add_feed_forward_length,
        "num_attention_heads": writer.add_head_count,
        "num_key_value_heads": writer.add_head_count_kv,
        "max_position_embeddings": writer.add_context_length,
        "rope_theta": writer.add_rope_freq_base,
        "rms_norm_eps": writer.add_layer_norm_rms_eps,
    }.items():
        add(config[key])


def describe_vocabulary(writer, source):
    import gguf

    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    numbers = tokenizer["model"]["vocab"]
    kinds = [gguf.TokenType.NORMAL] * len(numbers)
    for added in tokenizer["added_tokens"]:
        kinds[added["id"]] = gguf.TokenType.CONTROL
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(numbers, key=numbers.get))
    writer.add_token_types(kinds)
    # The merges, the special tokens and the chat template.
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer, quiet=True)


def add_weights(writer, source, config):
    import gguf
    from safetensors.torch import load_file

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    eight_bits = gguf.GGMLQuantizationType.Q8_0
    for key, tensor in load_file(source / "model.safetensors").items():
        if key.endswith(("q_proj.weight", "k_proj.weight")):
            # Hugging Face rotates a head's two halves, and llama.cpp its neighbouring rows.
            tensor = tensor.unflatten(0, (-1, 2, head_size // 2)).transpose(1, 2).flatten(0, 2)
        name, values = names.get_name(key, try_suffixes=[".weight"]), tensor.float().numpy()
        if values.ndim == 1:
            writer.add_tensor(name, values)
        else:
            writer.add_tensor(name, gguf.quantize(values, eight_bits), raw_dtype=eight_bits)


if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    if not SERVER.exists():
        install_server()
    if not WEIGHTS.exists():
        convert_model()
    print(f"The test model is ready in {FOLDER}")
