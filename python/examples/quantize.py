"""Quantizes every layer of an image model to 8 bits, as the Edge TPU's compiler requires.

It writes NAME.tflite, whose input and output are uint8, and NAME_float.tflite for comparison.
The images are prepared as wattrig prepares them with `preprocess = "mobilenet"` and the keys
`mean` and `std`, except that the rotation in their EXIF data is ignored.
"""

import argparse
import random
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tensorflow as tf

# The central crop keeps this share of a side, or less to fit the input's proportions.
CROP_SHARE = 0.875


def parse_numbers(text: str) -> list[float]:
    values = [float(value) for value in text.split(",")]
    if len(values) not in (1, 3):
        raise argparse.ArgumentTypeError(
            "give one number, or three separated by commas"
        )
    return values


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    model_help = "a .keras or .h5 file, or a SavedModel's folder"
    parser.add_argument("model", type=Path, help=model_help)
    parser.add_argument("images", type=Path, help="a folder tree with JPEGs or PNGs")
    parser.add_argument("name", help="the NAME of the files to write")
    scale_help = "for (pixel - mean) / std: a number or R,G,B (default: %(default)s)"
    for flag in ("--mean", "--std"):
        parser.add_argument(flag, type=parse_numbers, default="127.5", help=scale_help)
    count_help = "how many images set the quantization's ranges (default: 200)"
    parser.add_argument("--count", type=int, default=200, help=count_help)
    arguments = parser.parse_args()
    if not arguments.model.exists():
        parser.error(f"{arguments.model} does not exist")
    if arguments.count < 1 or min(arguments.std) <= 0:
        parser.error("--count and --std must be above 0")
    return arguments


def choose_images(folder: Path, count: int) -> list[Path]:
    """Picks at random (fixed seed), because the first files may all be of one class."""
    suffixes = (".jpg", ".jpeg", ".png")
    files = folder.rglob("[!.]*")
    images = sorted(file for file in files if file.suffix.lower() in suffixes)
    if not images:
        sys.exit(f"{folder} has no JPEG or PNG")
    return random.Random(0).sample(images, min(count, len(images)))


def load_as_saved_model(model: Path) -> Any:
    if model.is_dir():
        return tf.saved_model.load(str(model))
    with tempfile.TemporaryDirectory() as folder:
        tf.keras.models.load_model(model, compile=False).export(folder, verbose=False)
        return tf.saved_model.load(folder)


def with_batch_of_one(signature: Any) -> Any:
    """Fixes the batch size at 1. The Edge TPU's compiler needs every size to be fixed."""
    inputs = signature.structured_input_signature[1].items()  # Keyword arguments.
    # `list` fails on a shape of unknown rank, so such a shape becomes None.
    match [(name, spec.shape.rank and list(spec.shape)) for name, spec in inputs]:
        case [(name, [None | 1, int(height), int(width), 3])]:
            function = tf.function(lambda image: signature(**{name: image}))
            return function.get_concrete_function(tf.TensorSpec([1, height, width, 3]))
        case other:
            sys.exit(f"the model must take one image, [1, HEIGHT, WIDTH, 3]: {other}")


def read_image(file: Path, height: int, width: int) -> Any:
    """Scales to at least (height, width) / CROP_SHARE, and crops to (height, width)."""
    try:
        # This reads PNG too. The default `dct_method` is less exact than wattrig's.
        data = file.read_bytes()
        image = tf.io.decode_jpeg(data, channels=3, dct_method="INTEGER_ACCURATE")
    except tf.errors.InvalidArgumentError:
        sys.exit(f"{file} cannot be decoded")
    rows, columns, _ = image.shape
    min_rows = int(height / CROP_SHARE)
    min_columns = int(width / CROP_SHARE)
    new_rows = max(min_rows, min_columns * rows // columns)
    new_columns = max(min_columns, min_rows * columns // rows)
    resized = tf.round(tf.image.resize(image, (new_rows, new_columns), antialias=False))
    return tf.image.resize_with_crop_or_pad(resized, height, width)


def main() -> None:
    arguments = parse_arguments()
    images = choose_images(arguments.images, arguments.count)
    model = load_as_saved_model(arguments.model)
    function = with_batch_of_one(model.signatures["serving_default"])
    _, height, width, _ = function.inputs[0].shape

    def example_inputs() -> Iterator[list[Any]]:
        for file in images:
            image = read_image(file, height, width)
            yield [(image[None] - arguments.mean) / arguments.std]

    converter = tf.lite.TFLiteConverter.from_concrete_functions([function], model)
    Path(f"{arguments.name}_float.tflite").write_bytes(converter.convert())

    converter = tf.lite.TFLiteConverter.from_concrete_functions([function], model)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = example_inputs
    # An operator with no 8-bit form is then an error, and is not left in float.
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = tf.uint8
    # TFLite 2.9 silently gives wrong answers if a dense layer has per-channel scales.
    converter._experimental_disable_per_channel_quantization_for_dense_layers = True
    Path(f"{arguments.name}.tflite").write_bytes(converter.convert())


if __name__ == "__main__":
    main()
