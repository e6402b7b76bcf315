"""Set up the models that tests/real_model runs: llama.cpp's server, SmolLM2 and Granite.

    python scripts/set_up_test_model.py

It needs the `local` and `test` extras, and either `llama-server` or `micromamba` on the PATH. It
does only what is not yet done.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from collections import namedtuple
from contextlib import contextmanager
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
FOLDER = CACHE / "casewright-test-model"
SERVER = Path(shutil.which("llama-server") or FOLDER / "llama" / "bin" / "llama-server")
#: For each key of a model's configuration, what the converted file calls it.
SIZES = {
    "num_hidden_layers": "block_count",
    "hidden_size": "embedding_length",
    "num_attention_heads": "head_count",
    "num_key_value_heads": "head_count_kv",
    "max_position_embeddings": "context_length",
    "rope_theta": "rope_freq_base",
    "rms_norm_eps": "layer_norm_rms_eps",
}
Model = namedtuple("Model", "name weights architecture splitting settings")
CHAT = Model(
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    FOLDER / "smollm2-135m.gguf",
    "llama",
    "smollm",
    {"intermediate_size": "feed_forward_length"},
)
TOOL_CALLING = Model(
    "ibm-granite/granite-4.0-350m",
    FOLDER / "granite-4.0-350m.gguf",
    "granite",
    "dbrx",
    {
        "shared_intermediate_size": "feed_forward_length",
        "attention_multiplier": "attention_scale",
        "embedding_multiplier": "embedding_scale",
        "residual_multiplier": "residual_scale",
        "logits_scaling": "logit_scale",
    },
)


def install_server():
    if not (micromamba := shutil.which("micromamba")):
        sys.exit("put llama-server on the PATH, or micromamba to install it with")
    command = [micromamba, "create", "--yes", "--quiet", "--prefix", FOLDER / "llama"]
    channel = ["--override-channels", "--channel", "conda-forge"]
    subprocess.run([*command, *channel, "llama.cpp=*=cpu*"], check=True)


def convert(model):
    """conda-forge's llama.cpp has no converter, and these two architectures take few lines."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import gguf
    from huggingface_hub import snapshot_download

    wanted = ["*.json", "*.jinja", "model.safetensors"]
    source = Path(snapshot_download(model.name, allow_patterns=wanted))
    config = json.loads((source / "config.json").read_bytes())
    partial = model.weights.with_suffix(".partial")
    writer = gguf.GGUFWriter(partial, model.architecture)
    for key, setter in (SIZES | model.settings).items():
        getattr(writer, f"add_{setter}")(config[key])
    describe_vocabulary(writer, source, model)
    add_weights(writer, source, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    partial.replace(model.weights)


def describe_vocabulary(writer, source, model):
    import gguf

    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    tokens = {n: (token, gguf.TokenType.NORMAL) for token, n in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        # The marks around a tool call are added but not special, and must reach the server.
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]] = added["content"], kind
    texts, kinds = zip(*(tokens[number] for number in range(len(tokens))), strict=True)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(model.splitting)
    writer.add_token_list(texts)
    writer.add_token_types(kinds)
    # The merges, the special tokens and the chat template.
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer, quiet=True)


def tensors_in(source, config):
    """The weights by their names in a Llama model."""
    from safetensors.torch import load_file

    head_size = config["hidden_size"] // config["num_attention_heads"]
    for key, tensor in load_file(source / "model.safetensors").items():
        layer, _, part = key.partition("shared_mlp.")
        if part == "input_linear.weight":
            yield f"{layer}mlp.gate_proj.weight", tensor[: len(tensor) // 2]
            yield f"{layer}mlp.up_proj.weight", tensor[len(tensor) // 2 :]
        elif part:
            yield f"{layer}mlp.down_proj.weight", tensor
        elif key.endswith(("q_proj.weight", "k_proj.weight")):
            # Hugging Face rotates a head's two halves, and llama.cpp its neighbouring rows.
            yield key, tensor.unflatten(0, (-1, 2, head_size // 2)).transpose(1, 2).flatten(0, 2)
        else:
            yield key, tensor


def add_weights(writer, source, config):
    import gguf

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    eight_bits = gguf.GGMLQuantizationType.Q8_0
    for key, tensor in tensors_in(source, config):
        name, values = names.get_name(key, try_suffixes=[".weight"]), tensor.float().numpy()
        if values.ndim == 1:
            writer.add_tensor(name, values)
        else:
            writer.add_tensor(name, gguf.quantize(values, eight_bits), raw_dtype=eight_bits)


@contextmanager
def serving(model, log, threads=1):
    """Run the server on a free port of this machine, and give the address of its API."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [SERVER, "--model", model.weights, "--offline", "--jinja", "--seed", "1"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--ctx-size", "4096", "--parallel", "1"]
    command += ["--threads", str(threads)]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            deadline = time.monotonic() + 120
            while not is_up(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(log.read_text())
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def is_up(port):
    import httpx

    try:
        return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success
    except httpx.TransportError:
        return False


if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    if not SERVER.exists():
        install_server()
    for each in (CHAT, TOOL_CALLING):
        if not each.weights.exists():
            convert(each)
    print(f"The test models are ready in {FOLDER}")
