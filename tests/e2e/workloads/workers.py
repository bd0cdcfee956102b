"""Small programs for `command` devices in the tests.

The argument is the name of the class to run.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from wattrig_worker import Worker, from_texts, serve, to_texts


class Shout(Worker):
    """Returns its input text in capital letters."""

    settings = ("batch",)

    def describe(self):
        return {"runtime": "shout", "greeting": self.model.options.get("greeting")}

    def run(self, inputs):
        print("what a library prints must not reach the pipe")
        os.write(1, b"nor this\n")
        return from_texts([text.upper() for text in to_texts(inputs[0])])


class Phrasebook(Worker):
    """Looks up each translation in the JSON file that the manifest names."""

    settings = ("batch",)

    def __init__(self, model):
        super().__init__(model)
        assert model.files[0].suffix == ".json"
        self.book = json.loads(model.files[0].read_text())

    def run(self, inputs):
        return from_texts([self.book[text] for text in to_texts(inputs[0])])


class Replay(Phrasebook):
    """Looks up its outputs in the JSON file. The key is the image's first value."""

    def run(self, inputs):
        outputs = self.book[str(inputs[0].flat[0])]
        return [
            np.array(output, spec.element)
            for output, spec in zip(outputs, self.model.outputs)
        ]


class Staggered(Worker):
    """Runs ONNX Runtime, and makes a pool's answers arrive out of order.

    The first worker that reaches its third call, after the warm-up, stalls once.
    """

    def __init__(self, model):
        import onnxruntime

        super().__init__(model)
        self.session = onnxruntime.InferenceSession(model.files[0])
        self.calls = 0

    def run(self, inputs):
        self.calls += 1
        time.sleep(0.1)
        if self.calls == 3:
            try:
                Path("stalled").touch(exist_ok=False)
                time.sleep(1.5)
            except FileExistsError:
                pass
        names = [spec.name for spec in self.model.inputs]
        return self.session.run(None, dict(zip(names, inputs)))


class Brightness(Worker):
    """Classifies an image into ten levels of brightness. Pixels must be 0 to 1."""

    def run(self, inputs):
        return -np.abs(np.arange(10, dtype="float32") - inputs[0].mean() * 9)[None]


class Constant(Worker):
    """Returns zeros for every output."""

    def run(self, inputs):
        return [
            np.zeros([side or 1 for side in spec.shape], spec.element)
            for spec in self.model.outputs
        ]


class Vendors(Constant):
    """Imports vendors' packages that send telemetry unless it is turned off."""

    def describe(self):
        import onnxruntime
        import openvino

        return {
            "onnxruntime": onnxruntime.__version__,
            "openvino": openvino.__version__,
        }


class Faulty(Constant):
    """Fails as the option `fault` says: while it loads, or on its third call."""

    def __init__(self, model):
        super().__init__(model)
        self.calls, self.fault = 0, model.options["fault"]
        if self.fault == "load":
            raise RuntimeError("no such accelerator")

    def run(self, inputs):
        self.calls += 1
        match self.calls == 3 and self.fault:
            case "raise":
                raise ValueError("this sample is too hot")
            case "exit":
                print("the firmware fell over", file=sys.stderr, flush=True)
                os._exit(7)
            case "hang":
                helper = subprocess.Popen(["sleep", "1000"])
                Path("pids").write_text(f"{os.getpid()} {helper.pid}")
                helper.wait()
            case "double":
                return np.zeros(1, "float64")
            case "short":
                return np.zeros((1, 1), "uint8")
            case "extra":
                return [np.zeros(1, "int8")] * 2
        return super().run(inputs)


serve(globals()[sys.argv[1]])
