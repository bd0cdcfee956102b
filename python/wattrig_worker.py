"""Makes a Python program a wattrig device. docs/command-devices.md describes the protocol.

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

_PROTOCOL = 1
_ELEMENTS = ("float32", "float16", "uint8", "int8", "int16", "int32", "int64", "bool")

Array = NDArray[Any]
_Message = dict[str, Any]


@dataclass(frozen=True)
class TensorSpec:
    """An input or output, as the model declares it. An open dimension is None."""

    name: str
    element: str
    shape: list[int | None]

    @property
    def is_text(self) -> bool:
        return self.element == "uint8" and self.shape == [None, None]


@dataclass(frozen=True)
class Model:
    """What a worker is to load, and how it is to run it."""

    format: str
    files: list[Path]
    inputs: list[TensorSpec]
    outputs: list[TensorSpec]
    options: dict[str, Any]
    batch: int
    threads: int


class Worker(ABC):
    """A loaded model. Only `run` counts as the device's time; all three count in the latency."""

    #: Those of "batch" and "threads" that it obeys. A run that varies any other is refused.
    settings: Sequence[str] = ()

    def __init__(self, model: Model) -> None:
        self.model = model

    def describe(self) -> Mapping[str, object]:
        """The runtime's name, version and settings, for the record."""
        return {}

    def prepare(self, inputs: list[Array]) -> Any:
        """Turns one array for each of the model's inputs into what `run` takes."""
        return inputs

    @abstractmethod
    def run(self, inputs: Any) -> Any:
        """Runs the model, and returns only when the device has finished."""

    def collect(self, outputs: Any) -> Sequence[ArrayLike]:
        """Turns what `run` gave into one array for each of the model's outputs."""
        return [outputs] if isinstance(outputs, np.ndarray) else list(outputs)


def to_texts(rows: Array) -> list[str]:
    """The texts of a batch: UTF-8, a row for each, padded with zeros."""
    return [row.tobytes().rstrip(b"\0").decode() for row in rows]


def from_texts(texts: Sequence[str]) -> Array:
    """The reverse of `to_texts`."""
    encoded = [text.encode() for text in texts]
    width = max(map(len, encoded), default=0)
    padded = b"".join(text.ljust(width, b"\0") for text in encoded)
    return np.frombuffer(padded, np.uint8).reshape(len(encoded), width)


def serve(load: Callable[[Model], Worker]) -> None:
    """Answers wattrig until it closes standard input. Whatever is printed goes to standard error."""
    with open(os.dup(0), "rb") as requests, open(os.dup(1), "wb") as replies:
        os.dup2(2, 1)
        session = _Session(load)
        for line in requests:
            request = json.loads(line)
            inputs = [_read(requests, layout) for layout in request.get("tensors", ())]
            try:
                reply, outputs = session.answer(request, inputs)
            except Exception as error:  # noqa: BLE001 (any fault of the model's is the sample's)
                traceback.print_exc(limit=-2)
                reply, outputs = (
                    {"type": "error", "message": f"{type(error).__name__}: {error}"},
                    [],
                )
            replies.write(json.dumps(reply).encode() + b"\n")
            replies.writelines(output.tobytes() for output in outputs)
            replies.flush()


class _Session:
    worker: Worker

    def __init__(self, load: Callable[[Model], Worker]) -> None:
        self.load = load
        self.inputs: Any = None
        self.outputs: Any = None

    def answer(
        self, request: _Message, inputs: list[Array]
    ) -> tuple[_Message, list[Array]]:
        match request["type"]:
            case "invoke":
                self.outputs = self.worker.run(self.inputs)
            case "set_inputs":
                self.inputs = self.worker.prepare(inputs)
            case "get_outputs":
                arrays = [
                    _for_the_pipe(output)
                    for output in self.worker.collect(self.outputs)
                ]
                layouts = [
                    {"element": array.dtype.name, "shape": array.shape}
                    for array in arrays
                ]
                return {"type": "outputs", "tensors": layouts}, arrays
            case "open":
                return self.open(request), []
            case unknown:
                raise ValueError(
                    f"there is no request `{unknown}` in version {_PROTOCOL}"
                )
        return {"type": "done"}, []

    def open(self, request: _Message) -> _Message:
        if request["protocol"] != _PROTOCOL:
            raise ValueError(f"this wattrig_worker.py speaks only version {_PROTOCOL}")
        model = request["model"]
        inputs, outputs = (
            [
                TensorSpec(spec["name"], spec["element"], spec["shape"])
                for spec in model[side]
            ]
            for side in ("inputs", "outputs")
        )
        files = [Path(file) for file in model["files"]]
        setup = request["batch"], request["threads"]
        self.worker = self.load(
            Model(model["format"], files, inputs, outputs, model["options"], *setup)
        )
        return {
            "type": "opened",
            "protocol": _PROTOCOL,
            "runtime": {
                key: str(value) for key, value in self.worker.describe().items()
            },
            "settings": list(self.worker.settings),
        }


def _read(pipe: BinaryIO, layout: _Message) -> Array:
    dtype = np.dtype(layout["element"]).newbyteorder("<")
    size = dtype.itemsize * int(np.prod(layout["shape"]))
    # A bytearray, because frameworks want an array that they may write to.
    return np.frombuffer(bytearray(pipe.read(size)), dtype).reshape(layout["shape"])


def _for_the_pipe(output: ArrayLike) -> Array:
    array = np.asarray(output)
    if array.dtype.name not in _ELEMENTS:
        raise TypeError(
            f"an output is {array.dtype}: make it one of {', '.join(_ELEMENTS)}"
        )
    return array.astype(array.dtype.newbyteorder("<"), copy=False)
