"""TensorFlow as a `command` device. wattrig starts `python3 tensorflow_worker.py`.

The model is the `file` of a manifest (a TOML file that describes a model). It is a Keras model,
or a frozen graph (.pb) whose tensors have the names of the manifest's inputs and outputs.
"""

import sys
from pathlib import Path
from typing import Any

import tensorflow as tf

sys.path.append(str(Path(__file__).resolve().parent.parent))
from wattrig_worker import Array, Model, Worker, serve


class TensorFlowWorker(Worker):
    # The setup keys that this worker obeys. wattrig refuses a change to any other.
    settings = ("batch", "threads")

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        if model.format != "manifest" or not model.files:
            raise ValueError("give a manifest whose `file` is a .keras, .h5 or .pb")
        tf.config.threading.set_intra_op_parallelism_threads(model.threads)
        tf.config.threading.set_inter_op_parallelism_threads(1)
        self.has_gpu = bool(tf.config.list_physical_devices("GPU"))
        is_frozen = model.files[0].suffix == ".pb"
        self.function = load_frozen_graph(model) if is_frozen else load_keras(model)

    def describe(self) -> dict[str, object]:
        return {
            "runtime": "TensorFlow",
            "version": tf.__version__,
            "device": "GPU" if self.has_gpu else "CPU",
            "threads": self.model.threads,
        }

    def prepare(self, inputs: list[Array]) -> Any:
        return [tf.constant(array) for array in inputs]

    def run(self, inputs: Any) -> Any:
        outputs = self.function(*inputs)
        # The device time is the duration of `run`. A GPU call only queues work: wait.
        if self.has_gpu:
            tf.test.experimental.sync_devices()
        return outputs

    def collect(self, outputs: Any) -> list[Array]:
        return [tensor.numpy() for tensor in tf.nest.flatten(outputs)]


def load_keras(model: Model) -> Any:
    network = tf.keras.models.load_model(model.files[0], compile=False)
    if len(model.inputs) == 1:
        return tf.function(lambda tensor: network(tensor, training=False))
    return tf.function(lambda *tensors: network(list(tensors), training=False))


def load_frozen_graph(model: Model) -> Any:
    graph = tf.compat.v1.GraphDef.FromString(model.files[0].read_bytes())
    whole_graph = tf.compat.v1.wrap_function(
        lambda: tf.import_graph_def(graph, name=""), []
    )
    input_names = [spec.name for spec in model.inputs]
    return whole_graph.prune(input_names, [spec.name for spec in model.outputs])


if __name__ == "__main__":
    serve(TensorFlowWorker)
