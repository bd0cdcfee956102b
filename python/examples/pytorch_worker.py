"""PyTorch as a wattrig device: `python3 pytorch_worker.py [cpu|cuda|...]`, default cpu.

The model is given by a manifest, a TOML file that has one of these:
- `file`: a file that `torch.export.save` wrote.
- `options.pretrained`: the name of an image classifier or a translator on Hugging Face.
  It needs the package `transformers`, and an earlier `hf download NAME` on this host.
"""

import hashlib
import sys
from pathlib import Path
from typing import Any

import torch

sys.path.append(str(Path(__file__).resolve().parent.parent))
from wattrig_worker import Array, Model, Worker, from_texts, serve, to_texts

DEVICE = torch.device(sys.argv[1] if len(sys.argv) > 1 else "cpu")


class TorchWorker(Worker):
    """A batch goes to `prepare`, `run`, then `collect`. Only `run` is device time."""

    # The device settings that this worker obeys. wattrig refuses to change any other.
    settings = ("batch", "threads")

    def __init__(self, model: Model, network: Any, **facts: object) -> None:
        super().__init__(model)
        self.network = network  # A PyTorch module.
        self.facts = facts  # These are stored in wattrig's results.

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
        # A call to an accelerator returns when the work is queued, so wait for its end.
        if DEVICE.type != "cpu":
            torch.accelerator.synchronize(DEVICE)
        return outputs

    def collect(self, outputs: Any) -> list[Array]:
        tensors = [outputs] if isinstance(outputs, torch.Tensor) else outputs
        return [tensor.cpu().numpy() for tensor in tensors]


class Classifier(TorchWorker):
    def forward(self, inputs: Any) -> Any:
        return self.network(*inputs).logits


class Translator(TorchWorker):
    """Tokenizing runs on the host: it counts in the latency, but not as device time."""

    def __init__(
        self, model: Model, network: Any, tokenizer: Any, **facts: object
    ) -> None:
        super().__init__(model, network, **facts)
        self.tokenizer = tokenizer

    def prepare(self, inputs: list[Array]) -> Any:
        # The manifest's option `prefix` is text that goes before each sentence.
        prefix = self.model.options.get("prefix", "")
        texts = [prefix + text for text in to_texts(inputs[0])]
        return self.tokenizer(texts, padding=True, return_tensors="pt").to(DEVICE)

    def forward(self, inputs: Any) -> Any:
        # The manifest's option `generate` holds keyword arguments for this call.
        return self.network.generate(**inputs, **self.model.options.get("generate", {}))

    def collect(self, outputs: Any) -> list[Array]:
        texts = self.tokenizer.batch_decode(outputs, skip_special_tokens=True)
        return [from_texts(texts)]


def load(model: Model) -> Worker:
    has_file = bool(model.files)
    has_pretrained = "pretrained" in model.options
    if model.format != "manifest" or has_file == has_pretrained:
        advice = "give a manifest with either a `file` or the option `pretrained`"
        raise ValueError(advice)
    torch.set_num_threads(model.threads)
    return load_exported(model) if has_file else load_pretrained(model)


def load_exported(model: Model) -> Worker:
    from torch.export.passes import move_to_device_pass

    program = move_to_device_pass(torch.export.load(model.files[0]), DEVICE)
    return TorchWorker(model, program.module())


def load_pretrained(model: Model) -> Worker:
    import transformers

    name = model.options["pretrained"]
    is_translator = model.inputs[0].is_text
    revision = model.options.get("revision", "main")  # A Git branch, tag or commit.
    # Without `local_files_only`, every run contacts Hugging Face, even for a cached model.
    from_cache = {"revision": revision, "local_files_only": True}
    if is_translator:
        model_class = transformers.AutoModelForSeq2SeqLM
    else:
        model_class = transformers.AutoModelForImageClassification
    try:
        network = model_class.from_pretrained(name, **from_cache).to(DEVICE).eval()
    except OSError as error:
        message = f"cannot load {name} from this host's files: run `hf download {name}`"
        raise OSError(message) from error
    # wattrig does not read these weights itself, so their hash goes into the results.
    facts = {
        "pretrained": name,
        "weights_sha256": hash_weights(network),
        "transformers": transformers.__version__,
    }
    if is_translator:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, **from_cache)
        return Translator(model, network, tokenizer, **facts)
    return Classifier(model, network, **facts)


def hash_weights(network: Any) -> str:
    sha256 = hashlib.sha256()
    for _, tensor in sorted(network.state_dict().items()):
        sha256.update(tensor.cpu().contiguous().flatten().view(torch.uint8).numpy())
    return sha256.hexdigest()


if __name__ == "__main__":
    serve(load)
