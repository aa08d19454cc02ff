"""Prints reference.json, with an implementation that shares nothing with the example.

That is the model as exported to ONNX, run in float32 by ONNX Runtime, and then pooled and scaled as
sentence-transformers does.

    pip install huggingface_hub numpy onnxruntime "tokenizers<1"
    python3 make_reference.py > reference.json
"""

import json

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

STORY = (
    "The ferry left the harbour at dawn, with forty sheep and a piano on board. By noon the wind "
    "had turned, and the captain, who had never liked music, was heard to hum. Nobody on the "
    "island could say who had ordered the instrument, so it stood in the post office all winter. "
)
SENTENCES = [
    "The cat sat on the mat.",
    "",
    "Füße, naïve café, 東京 и Москва 🙂",
    # 32 tokens, which need no padding, and 33.
    " ".join(["one two three four five"] * 6),
    " ".join(["one two three four five"] * 6) + "!",
    STORY * 2,
    # More than 256 tokens.
    STORY * 4 + "Interest rates rose again, and the markets fell. " * 8,
]


def embed(sentences: list[str]) -> list[dict[str, object]]:
    model = onnxruntime.InferenceSession(
        hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    )
    tokenizer = Tokenizer.from_file(
        hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "tokenizer.json")
    )
    tokenizer.no_padding()
    tokenizer.enable_truncation(256)
    cases: list[dict[str, object]] = []
    for sentence in sentences:
        ids = np.array([tokenizer.encode(sentence).ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
        mean = model.run(None, inputs)[0][0].mean(axis=0)
        embedding = [round(float(it), 4) for it in mean / np.linalg.norm(mean)]
        cases.append({"sentence": sentence, "tokens": ids.size, "embedding": embedding})
    return cases


if __name__ == "__main__":
    lines = (json.dumps(it, ensure_ascii=False, separators=(",", ":")) for it in embed(SENTENCES))
    print("[", ",\n".join(lines), "]", sep="\n")
