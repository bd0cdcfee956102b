"""Writes models and data sets for the tests, in the forms that users have.

Each argument names a function to call. The last function's result is printed as JSON.
"""

import json
import random
import re
import shutil
import struct
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import flatbuffers
import numpy as np
import onnx
import onnxruntime
from ai_edge_litert import schema_py_generated as tflite
from onnx import helper, numpy_helper, parser
from PIL import Image

PHOTOS = Path("data/classification")
MODELS = Path("data/models")
FLOAT_ONNX = MODELS / "mobilenet_v1_0.5_160_float.onnx"
NAMES = (MODELS / "imagenet_1001.txt").read_text().splitlines()[1:]
ROWS = [line.split() for line in (PHOTOS / "val_map.txt").read_text().splitlines()]
FIRST_100 = [(PHOTOS / name, int(label)) for name, label in ROWS[:100]]
IMAGENET_MEAN = [0.485, 0.456, 0.406]
IMAGENET_STD = [0.229, 0.224, 0.225]
# The input that each copy of the model expects: the mean and the std of red, green and
# blue, and whether the channel order is BGR.
SCALINGS = {
    "signed": (127.5, 127.5, False),
    "unit": (0, 255, False),
    "pixels": (0, 1, False),
    "torchvision": (
        np.multiply(IMAGENET_MEAN, 255),
        np.multiply(IMAGENET_STD, 255),
        False,
    ),
    "caffe": ([123.68, 116.779, 103.939], 1, True),
}


def new(path):
    """Creates the folder for a new file, and returns the file's path."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return Path(path)


def write_lines(path, lines):
    new(path).write_text("".join(f"{line}\n" for line in lines))


def pixels(photo):
    """Resizes a photo to 182 x 182, and returns its central 160 x 160 pixels."""
    resized = (
        Image.open(photo).convert("RGB").resize((182, 182), Image.Resampling.BILINEAR)
    )
    return np.asarray(resized)[11:171, 11:171]


def synset(label):
    """Returns an invented WordNet id. Like real ids, these sort in class order."""
    return f"n{90000000 + 7 * label}"


def per_channel(values):
    return np.broadcast_to(np.float32(values), 3).reshape(1, 3, 1, 1)


def model_for(scaling):
    """Returns a copy of the float model that expects inputs with the given scaling.

    Added nodes convert the input to the original model's range, from -1 to 1.
    """
    mean, std, is_bgr = SCALINGS[scaling]
    model = onnx.load(FLOAT_ONNX)
    constants = {
        "order": np.int64([2, 1, 0] if is_bgr else [0, 1, 2]),
        "gain": per_channel(std) / np.float32(127.5),
        "shift": per_channel(mean) / np.float32(127.5) - 1,
    }
    for name, value in constants.items():
        model.graph.initializer.append(numpy_helper.from_array(value, name))
    model.graph.node[0].input[0] = "shifted"
    nodes = [
        helper.make_node("Gather", ["input", "order"], ["rgb"], axis=1),
        helper.make_node("Mul", ["rgb", "gain"], ["scaled"]),
        helper.make_node("Add", ["scaled", "shift"], ["shifted"]),
    ]
    for place, node in enumerate(nodes):
        model.graph.node.insert(place, node)
    return model


def five_copies():
    """Saves a copy of the model for each scaling, and returns each copy's top-1.

    ONNX Runtime runs each copy with its own scaling, on pixels from OpenCV.
    """
    import cv2

    photos = [cv2.imread(str(PHOTOS / name))[:, :, ::-1] for name, _ in ROWS]
    crops = [cv2.resize(photo, (182, 182))[11:171, 11:171] for photo in photos]
    scores = {}
    for scaling, (mean, std, is_bgr) in SCALINGS.items():
        onnx.save(model_for(scaling), f"{scaling}.onnx")
        session = onnxruntime.InferenceSession(f"{scaling}.onnx")
        hits = []
        for crop, (_, label) in zip(crops, ROWS):
            values = (crop.transpose(2, 0, 1)[None] - per_channel(mean)) / per_channel(
                std
            )
            values = values[:, ::-1] if is_bgr else values
            outputs = session.run(None, {"input": values.astype(np.float32)})
            hits.append(outputs[0].argmax() == int(label) + 1)
        scores[scaling] = np.mean(hits)
    return scores


def photos():
    """Saves the first 100 photos in several file formats and label layouts."""
    for photo, _ in FIRST_100:
        for folder in ["first-100", "from-one", "indexed-names", "unlabelled"]:
            shutil.copy(photo, new(f"{folder}/{photo.name}"))
        Image.open(photo).save(new(f"bmp/{photo.stem}.bmp"))
        Image.open(photo).save(new(f"webp/{photo.stem}.webp"), lossless=True, method=0)
    for folder, extension, first in [
        ("first-100", "jpg", 0),
        ("from-one", "jpg", 1),
        ("bmp", "bmp", 0),
        ("webp", "webp", 0),
    ]:
        rows = [
            f"{photo.stem}.{extension} {first + label}" for photo, label in FIRST_100
        ]
        write_lines(f"{folder}/val_map.txt", rows)
    named = [f'{photo.name},"{NAMES[label]}"' for photo, label in FIRST_100]
    write_lines("indexed-names/labels.csv", ["file,label", *named])
    write_lines(
        "indexed-names/names.txt", [f"{n} {name}" for n, name in enumerate(NAMES)]
    )


def torchvision_models():
    """Saves models with torchvision's scaling. Two have a configuration file."""
    for folder in ["torchvision", "hugging-face", "timm"]:
        onnx.save(model_for("torchvision"), new(f"{folder}/model.onnx"))
    processor = {
        "image_processor_type": "ConvNextImageProcessor",
        "size": {"shortest_edge": 160},
        "crop_pct": 0.875,
        "resample": 3,
        "rescale_factor": 1 / 255,
        "image_mean": IMAGENET_MEAN,
        "image_std": IMAGENET_STD,
    }
    new("hugging-face/preprocessor_config.json").write_text(json.dumps(processor))
    config = {
        "input_size": [3, 160, 160],
        "interpolation": "bicubic",
        "crop_pct": 0.95,
        "crop_mode": "center",
        "mean": IMAGENET_MEAN,
        "std": IMAGENET_STD,
    }
    new("timm/config.json").write_text(json.dumps({"pretrained_cfg": config}))


def described_models():
    """Saves three models whose metadata describes their input.

    One ONNX model has correct metadata, and one has wrong metadata. The third model is
    an IR that was converted with a scale.
    """
    for name, pixel_range in [
        ("true", "Normalized_0_1"),
        ("false", "NominalRange_0_255"),
    ]:
        model = model_for("unit")
        keys = {
            "Image.BitmapPixelFormat": "Rgb8",
            "Image.NominalPixelRange": pixel_range,
        }
        helper.set_model_props(model, keys)
        onnx.save(model, f"{name}.onnx")
    info = """<rt_info><model_info><mean_values value="127.5 127.5 127.5"/>
        <scale_values value="127.5"/><reverse_input_channels value="YES"/></model_info></rt_info>"""
    ir = MODELS / "mobilenet_v1_1.0_224_fp16.xml"
    Path("described.xml").write_text(ir.read_text().replace("<rt_info />", info))
    shutil.copy(ir.with_suffix(".bin"), "described.bin")


def save_tflite(model, path):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    new(path).write_bytes(builder.Output())


def tflite_metadata():
    """Saves a model that takes values from 0 to 1, with mean 0, std 255 as metadata."""
    source = MODELS / "mobilenet_v1_0.25_224_float.tflite"
    model = tflite.ModelT.InitFromPackedBuf(source.read_bytes(), 0)
    graph = model.subgraphs[0]

    def tensor(name, shape, data=b""):
        model.buffers.append(tflite.BufferT(data=list(data) or None))
        graph.tensors.append(
            tflite.TensorT(name=name, shape=shape, buffer=len(model.buffers) - 1)
        )
        return len(graph.tensors) - 1

    def operator(code, inputs, output):
        model.operatorCodes.append(
            tflite.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code)
        )
        index = len(model.operatorCodes) - 1
        return tflite.OperatorT(opcodeIndex=index, inputs=inputs, outputs=[output])

    image = tensor("image", [1, 224, 224, 3])
    doubled = tensor("doubled", [1, 224, 224, 3])
    two = tensor("two", [1], struct.pack("<f", 2))
    minus_one = tensor("minus_one", [1], struct.pack("<f", -1))
    graph.operators[:0] = [
        operator(tflite.BuiltinOperator.MUL, [image, two], doubled),
        operator(tflite.BuiltinOperator.ADD, [doubled, minus_one], graph.inputs[0]),
    ]
    graph.inputs = [image]

    # The metadata holds the minimum input value, then the std, then the mean.
    buffer = model.buffers[model.metadata[0].buffer]
    metadata = bytes(buffer.data)
    for old, value in [(-1, 0), (127.5, 255), (127.5, 0)]:
        metadata = metadata.replace(
            struct.pack("<If", 1, old), struct.pack("<If", 1, value), 1
        )
    buffer.data = list(metadata)
    save_tflite(model, "metadata.tflite")
    with (
        zipfile.ZipFile(source) as packed,
        zipfile.ZipFile("metadata.tflite", "a") as target,
    ):
        target.writestr(zipfile.ZipInfo("labels.txt"), packed.read("labels.txt"))
        names = packed.read("labels.txt").decode().splitlines()
    # Most classes have no folder, so the sorted order of the folders cannot give the
    # class numbers. The numbers must come from the model's class names.
    for photo, label in FIRST_100:
        shutil.copy(
            photo, new(f"by-name/{names[label + 1].replace(' ', '_')}/{photo.name}")
        )


def external_data():
    """Saves models with external weights. Two point outside their own folder."""
    onnx.save(
        onnx.load(FLOAT_ONNX),
        new("one/model.onnx"),
        save_as_external_data=True,
        location="model.onnx.data",
    )
    many = {
        "all_tensors_to_one_file": False,
        "size_threshold": 0,
        "convert_attribute": True,
    }
    onnx.save(
        onnx.load(FLOAT_ONNX),
        new("many/model.onnx"),
        save_as_external_data=True,
        **many,
    )
    for name, location in [
        ("above", "../one/model.onnx.data"),
        ("absolute", Path("one/model.onnx.data").resolve()),
    ]:
        model = onnx.load("one/model.onnx", load_external_data=False)
        for tensor in model.graph.initializer:
            for entry in tensor.external_data:
                entry.value = str(location) if entry.key == "location" else entry.value
        new(f"{name}/model.onnx").write_bytes(model.SerializeToString())


def multiply_adds(model, side):
    """Counts the convolutions' multiply-adds, with the shape inference of `onnx`."""
    for dimension in model.graph.input[0].type.tensor_type.shape.dim[2:]:
        dimension.dim_value = side
    graph = onnx.shape_inference.infer_shapes(model).graph
    shapes = {
        value.name: [d.dim_value for d in value.type.tensor_type.shape.dim]
        for value in graph.value_info
    }
    shapes |= {tensor.name: list(tensor.dims) for tensor in graph.initializer}
    convolutions = [node for node in graph.node if node.op_type == "Conv"]
    return sum(
        int(np.prod(shapes[c.output[0]]) * np.prod(shapes[c.input[1]][1:]))
        for c in convolutions
    )


def open_sizes():
    """Saves ONNX, TFLite and IR models whose height and width are open.

    Returns the ONNX model's multiply-adds for each of two image sizes.
    """
    model = onnx.load(FLOAT_ONNX)
    dimensions = model.graph.input[0].type.tensor_type.shape.dim
    dimensions[2].dim_param = "height"
    dimensions[3].dim_param = "width"
    onnx.save(model, "open.onnx")
    counts = {side: multiply_adds(onnx.load("open.onnx"), side) for side in (160, 224)}
    dimensions[0].dim_param = "batch_size"
    dimensions[1].dim_param = "num_channels"
    onnx.save(model, new("optimum/model.onnx"))
    processor = {"size": {"height": 160, "width": 160}}
    new("optimum/preprocessor_config.json").write_text(json.dumps(processor))

    quantized = (MODELS / "mobilenet_v1_0.5_160_quant.tflite").read_bytes()
    model = tflite.ModelT.InitFromPackedBuf(quantized, 0)
    for tensor in model.subgraphs[0].tensors:
        if (
            model.buffers[tensor.buffer].data is None
            and len(tensor.shape) == 4
            and tensor.shape[1] > 1
        ):
            tensor.shapeSignature = [1, -1, -1, tensor.shape[3]]
    save_tflite(model, "open.tflite")

    ir = MODELS / "mobilenet_v1_1.0_224_fp16.xml"
    text = re.sub(
        r"<dim>(224|112|56|28|14|7)</dim>\s*<dim>\1</dim>",
        "<dim>-1</dim>" * 2,
        ir.read_text(),
    )
    Path("open.xml").write_text(text.replace("3,224,224", "3,?,?"))
    shutil.copy(ir.with_suffix(".bin"), "open.bin")
    return counts


def odd_operators():
    """Saves a model with QLinearConv, and one that omits optional Conv attributes."""
    from onnxruntime import quantization

    images = [pixels(PHOTOS / name).transpose(2, 0, 1)[None] for name, _ in ROWS[-32:]]
    feeds = iter({"input": image.astype(np.float32) / 127.5 - 1} for image in images)
    quantization.quantize_static(
        onnx.load(FLOAT_ONNX),
        "qlinear.onnx",
        SimpleNamespace(get_next=lambda: next(feeds, None)),
        quant_format=quantization.QuantFormat.QOperator,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QUInt8,
    )
    model = onnx.load(FLOAT_ONNX)
    for node in model.graph.node:
        for attribute in list(node.attribute):
            is_unit_stride = attribute.name == "strides" and attribute.ints == [1, 1]
            if attribute.name == "kernel_shape" or is_unit_stride:
                node.attribute.remove(attribute)
    onnx.save(model, "bare-conv.onnx")


def grey():
    """Saves a model whose input has one channel."""
    model = onnx.load(FLOAT_ONNX)
    model.graph.input[0].type.tensor_type.shape.dim[1].dim_value = 1
    weights = model.graph.initializer[0]
    summed = numpy_helper.to_array(weights).sum(axis=1, keepdims=True)
    weights.CopyFrom(numpy_helper.from_array(summed, weights.name))
    onnx.save(model, "grey.onnx")


def paired_inputs():
    """Saves a model that adds up the ids that a mask keeps, and data for the model.

    Row i of `ids` belongs with row i of `mask`.
    """
    model = parser.parse_model("""
        <ir_version: 7, opset_import: ["" : 11]>
        masked_sum (int64[1, 6] ids, int64[1, 6] mask) => (float[1, 1] total) {
            kept = Mul(ids, mask)
            real = Cast<to = 1>(kept)
            total = ReduceSum<axes = [1]>(real)
        }""")
    onnx.save(model, "paired.onnx")
    ids = np.arange(1, 25, dtype=np.int64).reshape(4, 6)
    mask = np.tri(4, 6, 2, dtype=np.int64)
    for folder in ["rows", "every", "unchecked"]:
        np.save(new(f"{folder}/inputs/ids.npy"), ids)
        np.save(f"{folder}/inputs/mask.npy", mask)
    np.save(new("rows/expected/total.npy"), np.float32([[6], [34], [75], [129]]))
    np.save(new("every/expected/total.npy"), np.float32(ids @ mask.T))


def imagenet_layouts():
    """Saves the photos in the ImageNet layouts of Kaggle and of the ILSVRC devkit.

    The devkit's class order is invented here.
    """
    import scipy.io

    devkit_order = random.Random(0).sample(range(1000), 1000)
    solution, truth = [], []
    for number, (photo, label) in enumerate(FIRST_100, 1):
        name = f"ILSVRC2012_val_{number:08}"
        for folder in [
            "kaggle/ILSVRC/Data/CLS-LOC/val",
            "devkit/val",
            "2012/ILSVRC2012_img_val",
        ]:
            shutil.copy(photo, new(f"{folder}/{name}.JPEG"))
        solution.append(
            f"{name}," + f"{synset(label)} 10 20 200 250 " * (1 + number % 2)
        )
        truth.append(devkit_order.index(label) + 1)
    random.Random(0).shuffle(solution)
    write_lines("kaggle/LOC_val_solution.csv", ["ImageId,PredictionString", *solution])
    write_lines("kaggle/LOC_train_solution.csv", ["ImageId,PredictionString"])
    write_lines(
        "kaggle/LOC_synset_mapping.txt",
        [f"{synset(n)} {name}" for n, name in enumerate(NAMES)],
    )
    for folder in ["devkit/data", "2012/ILSVRC2012_devkit_t12/data", "no-map"]:
        write_lines(f"{folder}/ILSVRC2012_validation_ground_truth.txt", truth)
    classes = [
        (n, synset(label), NAMES[label], 0) for n, label in enumerate(devkit_order, 1)
    ]
    write_lines(
        "devkit/data/map_clsloc.txt",
        [f"{id} {n} {name.split(',')[0]}" for n, id, name, _ in classes],
    )
    fields = [
        (name, object) for name in ["ILSVRC2012_ID", "WNID", "words", "num_children"]
    ]
    synsets = np.array([*classes, (1001, "n00001740", "entity", 2)], fields).reshape(
        -1, 1
    )
    scipy.io.savemat(
        "2012/ILSVRC2012_devkit_t12/data/meta.mat",
        {"synsets": synsets},
        do_compression=True,
    )


def tiny_labels():
    """Saves the photos in MLPerf Tiny's layout, and a model with an int8 input.

    Each row of labels has a file of raw bytes, the number of classes, and the class as
    the model numbers it.
    """
    for photo, _ in FIRST_100:
        new(f"tiny/{photo.stem}.bin").write_bytes(pixels(photo).tobytes())
        new(f"signed/{photo.stem}.bin").write_bytes((pixels(photo) ^ 128).tobytes())
    for folder in ["tiny", "signed"]:
        write_lines(
            f"{folder}/y_labels.csv",
            [f"{photo.stem}.bin,1001,{label + 1}" for photo, label in FIRST_100],
        )
    model = onnx.load(FLOAT_ONNX)
    model.graph.input[0].CopyFrom(
        helper.make_tensor_value_info("image", onnx.TensorProto.INT8, [1, 160, 160, 3])
    )
    model.graph.initializer.append(numpy_helper.from_array(np.float32(128), "half"))
    nodes = [
        helper.make_node("Cast", ["image"], ["real"], to=onnx.TensorProto.FLOAT),
        helper.make_node("Div", ["real", "half"], ["scaled"]),
        helper.make_node("Transpose", ["scaled"], ["input"], perm=[0, 3, 1, 2]),
    ]
    for place, node in enumerate(nodes):
        model.graph.node.insert(place, node)
    onnx.save(model, "int8.onnx")


def roboflow():
    """Saves a data set as Roboflow exports it, and a detector that is always right.

    Category 0 has no objects. Each image has one box, of the first real class.
    """
    model = parser.parse_model("""
        <ir_version: 7, opset_import: ["" : 11]>
        one_box (float[1, 3, 64, 64] image)
            => (float[1, 1, 4] bboxes, int64[1, 1] labels, float[1, 1] scores) {
            bboxes = Constant<value = float[1, 1, 4] {0.25, 0.25, 0.75, 0.5}>()
            labels = Constant<value = int64[1, 1] {1}>()
            mean = ReduceMean<axes = [1, 2, 3]>(image)
            flat = Flatten(mean)
            scores = Sigmoid(flat)
        }""")
    onnx.save(model, "one-box.onnx")
    images, boxes = [], []
    for n, (photo, _) in enumerate(FIRST_100[:8]):
        name = f"part{n}_jpg.rf.{photo.stem * 2}.jpg"
        Image.open(photo).resize((64, 64)).save(new(f"roboflow/valid/{name}"))
        images.append({"id": n, "file_name": name, "height": 64, "width": 64})
        boxes.append(
            {
                "id": n + 1,
                "image_id": n,
                "category_id": 1,
                "bbox": [16, 16, 32, 16],
                "iscrowd": 0,
            }
        )
    categories = [
        {"id": 0, "name": "parts", "supercategory": "none"},
        {"id": 1, "name": "bolt", "supercategory": "parts"},
        {"id": 2, "name": "nut", "supercategory": "parts"},
    ]
    coco = {"categories": categories, "images": images, "annotations": boxes}
    new("roboflow/valid/_annotations.coco.json").write_text(json.dumps(coco))


if __name__ == "__main__":
    values = [globals()[function]() for function in sys.argv[1:]]
    print(json.dumps(values[-1]))
