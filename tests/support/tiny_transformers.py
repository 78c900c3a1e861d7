"""Saves small models with seeded weights into the current folder. It needs transformers.

`llama` and `sliding` are in shards, and NAME.json has their next tokens. `t5` has an encoder.
`own` is that Llama with code of its own.
"""

import json
import re
import shutil
from pathlib import Path

import torch

import zoowatch_probe.pretrained.modules  # noqa: F401 (It lets torchvision load.)
from zoowatch_probe.pretrained.samples import PROMPT

OWN_CODE = """
import os
import torch
from transformers import LlamaForCausalLM

BREAKS = "BREAKS" in os.environ  # As a release would that cannot trace this model's decoding.

class OwnForCausalLM(LlamaForCausalLM):
    def forward(self, input_ids, attention_mask=None, cache=None, use_cache=None):
        if BREAKS and cache is not None:
            torch._dynamo.graph_break()
        return super().forward(input_ids, attention_mask, cache=cache, use_cache=use_cache)
"""


def main():
    import tokenizers
    import transformers

    words = dict.fromkeys(["[UNK]", *re.findall(r"\w+|,", PROMPT)])
    vocabulary = {word: number for number, word in enumerate(words)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "[UNK]"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer)

    torch.manual_seed(0)
    sizes = {
        "vocab_size": 64,
        "hidden_size": 32,
        "intermediate_size": 32,
        "num_hidden_layers": 1,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "initializer_range": 0.3,
    }
    sliding = transformers.MistralConfig(**sizes, sliding_window=8)
    prompt = tokenizer([PROMPT], return_tensors="pt")["input_ids"]
    for folder, config in [("llama", transformers.LlamaConfig(**sizes)), ("sliding", sliding)]:
        model = transformers.AutoModelForCausalLM.from_config(config)
        model.save_pretrained(folder, max_shard_size="20KB")
        text = model.generate(prompt, max_new_tokens=8, do_sample=False, eos_token_id=None)
        Path(f"{folder}.json").write_text(json.dumps(text[0, -8:].tolist()))
    t5 = transformers.T5Config(
        vocab_size=64, d_model=16, d_kv=8, d_ff=16, num_layers=1, num_heads=2
    )
    t5.decoder_start_token_id = 0
    transformers.T5ForConditionalGeneration(t5).save_pretrained("t5")
    for folder in ("llama", "sliding", "t5"):
        tokenizer.save_pretrained(folder)

    own = Path(shutil.copytree("llama", "own"))
    (own / "modeling_own.py").write_text(OWN_CODE)
    config = json.loads((own / "config.json").read_text())
    config["architectures"] = ["OwnForCausalLM"]
    config["auto_map"] = {"AutoModelForCausalLM": "modeling_own.OwnForCausalLM"}
    (own / "config.json").write_text(json.dumps(config))


if __name__ == "__main__":
    main()
