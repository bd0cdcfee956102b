"""Lets wattrig measure a model that your own Python program runs.

wattrig starts the program and talks to it through its standard input and output.
docs/command-devices.md describes the protocol.

Subclass `Worker`, and call `serve`:

    class Doubler(Worker):
        def run(self, inputs):
            return [inputs[0] * 2]

    serve(Doubler)
"""

import json
import os
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike, NDArray

__all__ = ["Array", "Model", "TensorSpec", "Worker", "from_texts", "serve", "to_texts"]

_PROTOCOL_VERSION = 1
_INTEGER_TYPES = ("uint8", "int8", "int16", "int32", "int64")
_ELEMENT_TYPES = ("float32", "float16", *_INTEGER_TYPES, "bool")

Array = NDArray[Any]
_Message = dict[str, Any]
_ReplyAndArrays = tuple[_Message, list[Array]]


@dataclass(frozen=True)
class TensorSpec:
    """An input or output, as the model declares it.

    `element` is the type, such as "float32". In `shape`, None is a dimension of any size.
    """

    name: str
    element: str
    shape: list[int | None]

    @property
    def is_text(self) -> bool:
        """Whether the tensor is a batch of texts: one row of UTF-8 bytes for each."""
        return self.element == "uint8" and self.shape == [None, None]


@dataclass(frozen=True)
class Model:
    """The model that a worker must load, and the settings with which to run it.

    `format` is "onnx", "tflite", "ir" (OpenVINO's) or "manifest". A manifest is a TOML
    file that describes a model, and `options` is the manifest's table `[options]`.
    """

    format: str
    files: list[Path]  # The graph and any weights, or the file that a manifest names.
    inputs: list[TensorSpec]
    outputs: list[TensorSpec]
    options: dict[str, Any]
    batch: int  # The number of samples in one call.
    threads: int  # The number of threads to compute with.


class Worker(ABC):
    """A loaded model.

    For each batch wattrig calls `prepare`, `run` and `collect`. All three count in the
    latency, but only `run` counts as the device's time.
    """

    #: The study keys that the worker obeys: "batch", "threads", both or neither. wattrig
    #: refuses a non-default value for any other device setting, such as "in_flight".
    settings: Sequence[str] = ()

    def __init__(self, model: Model) -> None:
        self.model = model

    def describe(self) -> Mapping[str, object]:
        """Returns facts to store with the results, such as the library's version."""
        return {}

    def prepare(self, inputs: list[Array]) -> Any:
        """Converts one array for each of the model's inputs to the argument of `run`."""
        return inputs

    @abstractmethod
    def run(self, inputs: Any) -> Any:
        """Runs the model, and returns only when the device has finished."""

    def collect(self, outputs: Any) -> Sequence[ArrayLike]:
        """Converts the result of `run` to one array for each of the model's outputs."""
        return [outputs] if isinstance(outputs, np.ndarray) else list(outputs)


def to_texts(rows: Array) -> list[str]:
    """Decodes a batch of texts. Each row has one text in UTF-8, padded with zeros."""
    return [row.tobytes().rstrip(b"\0").decode() for row in rows]


def from_texts(texts: Sequence[str]) -> Array:
    """The reverse of `to_texts`."""
    encoded = [text.encode() for text in texts]
    width = max(map(len, encoded), default=0)
    padded = b"".join(text.ljust(width, b"\0") for text in encoded)
    return np.frombuffer(padded, np.uint8).reshape(len(encoded), width)


def serve(load: Callable[[Model], Worker]) -> None:
    """Answers wattrig's requests until standard input is closed.

    `load` makes the worker, and is usually a subclass of `Worker`. Standard output
    carries the replies, so anything that the program prints goes to standard error.
    """
    with open(os.dup(0), "rb") as requests, open(os.dup(1), "wb") as replies:
        os.dup2(2, 1)
        session = _Session(load)
        for line in requests:
            request = json.loads(line)
            headers = request.get("tensors", ())  # Element types and shapes.
            inputs = [_read_tensor(requests, header) for header in headers]
            try:
                reply, outputs = session.answer(request, inputs)
            except Exception as error:  # noqa: BLE001 (an error fails only this request)
                traceback.print_exc(limit=-2)  # Only the two innermost frames.
                reply = {"type": "error", "message": f"{type(error).__name__}: {error}"}
                outputs = []
            replies.write(json.dumps(reply).encode() + b"\n")
            replies.writelines(output.tobytes() for output in outputs)
            replies.flush()


class _Session:
    """The worker, and the data that it keeps from one request to the next."""

    worker: Worker

    def __init__(self, load: Callable[[Model], Worker]) -> None:
        self.load = load
        self.inputs: Any = None
        self.outputs: Any = None

    def answer(self, request: _Message, inputs: list[Array]) -> _ReplyAndArrays:
        """Returns the reply, and the arrays whose bytes must follow it."""
        match request["type"]:
            case "invoke":
                self.outputs = self.worker.run(self.inputs)
            case "set_inputs":
                self.inputs = self.worker.prepare(inputs)
            case "get_outputs":
                outputs = self.worker.collect(self.outputs)
                arrays = [_to_little_endian(output) for output in outputs]
                headers = [{"element": a.dtype.name, "shape": a.shape} for a in arrays]
                return {"type": "outputs", "tensors": headers}, arrays
            case "open":
                return self.open(request), []
            case unknown:
                version = f"protocol version {_PROTOCOL_VERSION}"
                raise ValueError(f"there is no request `{unknown}` in {version}")
        return {"type": "done"}, []

    def open(self, request: _Message) -> _Message:
        if request["protocol"] != _PROTOCOL_VERSION:
            message = f"this wattrig_worker.py speaks only version {_PROTOCOL_VERSION}"
            raise ValueError(message)
        declared = request["model"]
        model = Model(
            format=declared["format"],
            files=[Path(file) for file in declared["files"]],
            inputs=[_tensor_spec(spec) for spec in declared["inputs"]],
            outputs=[_tensor_spec(spec) for spec in declared["outputs"]],
            options=declared["options"],
            batch=request["batch"],
            threads=request["threads"],
        )
        self.worker = self.load(model)
        return {
            "type": "opened",
            "protocol": _PROTOCOL_VERSION,
            "runtime": {key: str(fact) for key, fact in self.worker.describe().items()},
            "settings": list(self.worker.settings),
        }


def _tensor_spec(spec: _Message) -> TensorSpec:
    return TensorSpec(spec["name"], spec["element"], spec["shape"])


def _read_tensor(pipe: BinaryIO, header: _Message) -> Array:
    dtype = np.dtype(header["element"]).newbyteorder("<")
    size = dtype.itemsize * int(np.prod(header["shape"]))
    # The bytearray makes the array writable, which PyTorch and other frameworks expect.
    return np.frombuffer(bytearray(pipe.read(size)), dtype).reshape(header["shape"])


def _to_little_endian(output: ArrayLike) -> Array:
    array = np.asarray(output)
    if array.dtype.name not in _ELEMENT_TYPES:
        allowed = ", ".join(_ELEMENT_TYPES)
        raise TypeError(f"an output is {array.dtype}: make it one of {allowed}")
    return array.astype(array.dtype.newbyteorder("<"), copy=False)
