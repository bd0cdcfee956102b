"""PyTorch as a wattrig device: `python3 pytorch_worker.py [DEVICE]`, on `cpu` unless one is named.

It runs a manifest's `file`, which `torch.export.save` wrote; or, with the package `transformers`,
the image classifier or translator that the manifest's option `pretrained` names.
It downloads nothing: fetch such a model first, with `hf download`.
"""

import hashlib
import sys
from pathlib import Path
from typing import Any

import torch

sys.path.append(str(Path(__file__).resolve().parent.parent))
from wattrig_worker import Array, Model, Worker, from_texts, serve, to_texts

DEVICE = torch.device(sys.argv[1] if len(sys.argv) > 1 else "cpu")


class Torch(Worker):
    settings = ("batch", "threads")

    def __init__(self, model: Model, network: Any, **facts: object) -> None:
        super().__init__(model)
        self.network, self.facts = network, facts

    def describe(self) -> dict[str, object]:
        device = torch.cuda.get_device_name(DEVICE) if DEVICE.type == "cuda" else DEVICE
        runtime = {"runtime": "PyTorch", "version": torch.__version__, "device": device}
        return {**runtime, "threads": torch.get_num_threads(), **self.facts}

    def prepare(self, inputs: list[Array]) -> Any:
        return [torch.from_numpy(array).to(DEVICE) for array in inputs]

    def forward(self, inputs: Any) -> Any:
        return self.network(*inputs)

    @torch.inference_mode()
    def run(self, inputs: Any) -> Any:
        outputs = self.forward(inputs)
        # An accelerator's calls return as soon as they are queued.
        if DEVICE.type != "cpu":
            torch.accelerator.synchronize(DEVICE)
        return outputs

    def collect(self, outputs: Any) -> list[Array]:
        tensors = [outputs] if isinstance(outputs, torch.Tensor) else outputs
        return [tensor.cpu().numpy() for tensor in tensors]


class Classifier(Torch):
    def forward(self, inputs: Any) -> Any:
        return self.network(*inputs).logits


class Translator(Torch):
    """Tokenizing is the host's work, so it is in the latency and not in the device's time."""

    def __init__(
        self, model: Model, network: Any, tokenizer: Any, **facts: object
    ) -> None:
        super().__init__(model, network, **facts)
        self.tokenizer = tokenizer

    def prepare(self, inputs: list[Array]) -> Any:
        texts = [
            self.model.options.get("prefix", "") + text for text in to_texts(inputs[0])
        ]
        return self.tokenizer(texts, padding=True, return_tensors="pt").to(DEVICE)

    def forward(self, inputs: Any) -> Any:
        return self.network.generate(**inputs, **self.model.options.get("generate", {}))

    def collect(self, outputs: Any) -> list[Array]:
        return [
            from_texts(self.tokenizer.batch_decode(outputs, skip_special_tokens=True))
        ]


def load(model: Model) -> Worker:
    if model.format != "manifest" or bool(model.files) == (
        "pretrained" in model.options
    ):
        raise ValueError(
            "give a manifest with either a `file` or the option `pretrained`"
        )
    torch.set_num_threads(model.threads)
    if model.files:
        from torch.export.passes import move_to_device_pass

        return Torch(
            model,
            move_to_device_pass(torch.export.load(model.files[0]), DEVICE).module(),
        )

    import transformers

    name, translates = model.options["pretrained"], model.inputs[0].is_text
    # Otherwise every run asks the hub, even for a model that is in the cache.
    source = {
        "revision": model.options.get("revision", "main"),
        "local_files_only": True,
    }
    kind = (
        transformers.AutoModelForSeq2SeqLM
        if translates
        else transformers.AutoModelForImageClassification
    )
    try:
        network = kind.from_pretrained(name, **source).to(DEVICE).eval()
    except OSError as error:
        raise OSError(
            f"cannot load {name} from this host's files: run `hf download {name}`"
        ) from error
    # wattrig never sees these weights, so the record has to say which they were.
    facts = {
        "pretrained": name,
        "weights_sha256": digest(network),
        "transformers": transformers.__version__,
    }
    if translates:
        return Translator(
            model,
            network,
            transformers.AutoTokenizer.from_pretrained(name, **source),
            **facts,
        )
    return Classifier(model, network, **facts)


def digest(network: Any) -> str:
    sha256 = hashlib.sha256()
    for _, tensor in sorted(network.state_dict().items()):
        sha256.update(tensor.cpu().contiguous().flatten().view(torch.uint8).numpy())
    return sha256.hexdigest()


if __name__ == "__main__":
    serve(load)
