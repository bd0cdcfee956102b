"""Writes test data, and computes the expected results with the standard tools.

The arguments are the name of a function, and then that function's arguments. The
function's result is printed as JSON.
"""

import csv
import itertools
import json
import random
import sys
from pathlib import Path

import numpy as np


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(content if isinstance(content, str) else json.dumps(content))


def pycocotools_map(instances, results):
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    truth = COCO()
    truth.dataset = json.loads(json.dumps({"info": {}, **instances}))
    truth.createIndex()
    evaluation = COCOeval(truth, truth.loadRes(json.loads(json.dumps(results))), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return evaluation.stats[0]


def coco_case(instances, results):
    """Returns a test case: annotations, detections, and pycocotools' mAP for them."""
    return {**instances, "results": results, "map": pycocotools_map(instances, results)}


def coco_oracle(folder):
    """Returns one test case. It reads annotations and results from `folder`."""
    files = sorted(Path(folder).glob("*.json"))
    return [coco_case(*(json.loads(file.read_text()) for file in files))]


def random_coco(seed):
    """Returns a random test case for mAP.

    The boxes are on a coarse grid, and odd seeds use only six scores, so that overlaps
    and scores are often equal.
    """
    rng = random.Random(seed)
    images = rng.sample(range(1, 500), rng.randint(1, 12))
    ids, annotations, results = itertools.count(0 if seed % 10 == 0 else 1), [], []

    def box():
        return [rng.randint(0, 8) for _ in "xy"] + [rng.randint(0, 10) for _ in "wh"]

    def detect(image, category, bbox):
        score = rng.randint(1, 6) / 6 if seed % 2 else rng.random()
        results.append(
            {"image_id": image, "category_id": category, "bbox": bbox, "score": score}
        )

    for image in images:
        for _ in range(rng.choice([0, 0, 1, 3, 9])):
            category, bbox = rng.choice([1, 2, 5]), box()
            crowd = int(rng.random() < 0.2)
            annotations.append(
                {"id": next(ids), "image_id": image, "category_id": category}
                | {"bbox": bbox, "area": bbox[2] * bbox[3], "iscrowd": crowd}
            )
            for _ in range(rng.randint(0, 3)):
                detect(image, category, [x + rng.choice([0, 0, 0, 1]) for x in bbox])
        for _ in range(rng.choice([0, 2, 2, 10, 130])):
            detect(image, rng.choice([1] * 20 + [2, 7, 99]), box())
    detect(images[0], 1, box())
    rng.shuffle(results)
    instances = {
        "images": [{"id": image} for image in images],
        "annotations": annotations,
        "categories": [{"id": category} for category in (5, 1, 2, 7)],
    }
    return coco_case(instances, results)


def random_cocos(count):
    return [random_coco(seed) for seed in range(int(count))]


def map_of_log(annotations, log):
    """Returns pycocotools' mAP for the detections in an MLPerf accuracy log.

    Each box has seven values: sample index, top, left, bottom, right, score, category.
    """
    instances, results = json.loads(Path(annotations).read_text()), []
    for entry in json.loads(Path(log).read_text()):
        image = instances["images"][entry["qsl_idx"]]
        rows = np.frombuffer(bytes.fromhex(entry["data"]), np.float32).reshape(-1, 7)
        assert (rows[:, 0] == entry["qsl_idx"]).all()
        sides = np.float32([image["height"], image["width"]] * 2)
        for (top, left, bottom, right), score, category in zip(
            rows[:, 1:5] * sides, rows[:, 5], rows[:, 6]
        ):
            bbox = [float(x) for x in (left, top, right - left, bottom - top)]
            results.append(
                {"image_id": image["id"], "category_id": int(category)}
                | {"bbox": bbox, "score": float(score)}
            )
    return pycocotools_map(instances, results)


def sentences(count):
    """Writes source and reference sentences, with many special cases for a tokenizer.

    book.json maps each source sentence to a translation that has random errors.
    """
    rng = random.Random(1)
    words = "der Die größte naïve 東京 3.5 1,000 5-6 a-b it's (x) &amp; &quot;y&quot; <skipped> e.g. . , 7. .5 ,,a 9- --"
    words = [*words.split(), "$4/h", "„so“", "a\u00a0b", "c\x1fd", "x-\ny", "[z]_{}"]
    book, references = {}, []
    for number in range(int(count)):
        reference = rng.choices(words, k=rng.randint(1, 14))
        kept = [w if rng.random() < 0.7 else rng.choice(words) for w in reference]
        answer = kept[: rng.choice([0, 3, 20, 20, 20])] + kept[: rng.choice([0, 0, 4])]
        book[f"{number}" + " ü" * (number % 9)] = rng.choice([" ", " ", ""]).join(
            answer
        )
        references.append(" ".join(reference).replace("\n", ""))
    write("text/source.txt", "\n".join(book))
    write("text/reference.txt", "\ufeff" + "\r\n".join(references) + "\r\n\r\n")
    write("book.json", book)


def bleu(references, accuracy):
    """Returns sacreBLEU's scores for the translations in an MLPerf accuracy log.

    The first score is for all sentences. Then there is one score for each subset.
    """
    import sacrebleu

    text = Path(references).read_text(encoding="utf-8-sig")
    references = text.rstrip("\n").split("\n")
    log = json.loads(Path(accuracy, "mlperf_log_accuracy.json").read_text())
    outputs = {entry["qsl_idx"]: bytes.fromhex(entry["data"]).decode() for entry in log}
    assert len(outputs) == len(references)
    with open(Path(accuracy, "predictions.csv"), newline="") as file:
        subsets = [int(row.get("subset", -1)) for row in csv.DictReader(file)]

    def score(lines):
        ours, theirs = (
            [side[line] for line in lines] for side in (outputs, references)
        )
        return sacrebleu.corpus_bleu(ours, [theirs]).score / 100

    parts = range(max(subsets) + 1)
    return [score(outputs)] + [
        score([i for i in outputs if subsets[i] == n]) for n in parts
    ]


def three_inputs():
    """Writes .npy files for the model y = a * b + c, and for a matrix product.

    The inputs a, b and c are stored in different ways: in Fortran order, big-endian
    with an extra axis, and in the usual way. All must be read correctly.
    """
    a = np.float32([[1, 2], [10, 20]])
    b = np.float32([[3, 4]])
    c = np.float32([[0.1, 0.2], [0.3, 0.4], [0.5, 0.6]])
    for folder in ("inputs", "expected"):
        Path("abc", folder).mkdir(parents=True)
    np.save("abc/inputs/a.npy", np.asfortranarray(a))
    np.save("abc/inputs/1.npy", b[:, None].astype(">f4"))
    np.save("abc/inputs/c.npy", c)
    expected = [x * y + z for x, y, z in itertools.product(a, b, c)]
    np.save("abc/expected/y.npy", np.float64(expected))
    np.save("first-fastest.npy", [x * b[0] + z for z in c for x in a])
    np.save("doubles.npy", np.float64(c))
    np.save("huge.npy", np.full((6, 2), 2**53 + 1))
    for folder in ("inputs", "expected"):
        Path("matrices", folder).mkdir(parents=True)
    rng = np.random.default_rng(0)
    left, right = (
        rng.random((2, 3, 4), "float32"),
        rng.random((1, 2, 1, 4, 5), "float32"),
    )
    np.save("matrices/inputs/a.npy", left)
    np.save("matrices/inputs/b.npy", right)
    np.save("matrices/expected/y.npy", [matrix @ right[0] for matrix in left])
    np.save("objects.npy", np.array([{}]))


def odd_images():
    """Writes 20 kinds of image, each with the label 0, and returns their names."""
    import cv2
    from PIL import Image

    def photo(width, height):
        noise = np.random.default_rng(width).integers(
            0, 256, (height // 6, width // 6, 3)
        )
        return Image.fromarray(noise.astype("uint8")).resize(
            (width, height), Image.BICUBIC
        )

    Path("odd").mkdir()
    wide, quality = photo(107, 75), {"quality": 95, "subsampling": 0}
    wide.save("odd/plain.jpg", **quality)
    plain = Path("odd/plain.jpg").read_bytes()
    Path("odd/stray.jpg").write_bytes(plain.replace(b"\xff\xdb", b"stray\xff\xdb", 1))
    wide.save("odd/progressive.jpg", progressive=True, **quality)
    wide.convert("L").save("odd/grey.jpg", **quality)
    black = np.asarray(photo(107, 75).convert("L")) // 2
    cmyk = np.dstack([np.asarray(wide), black])
    Image.frombytes("CMYK", wide.size, cmyk.tobytes()).save("odd/cmyk.jpg", **quality)
    wide.save("odd/png.JPEG", "PNG")
    wide.quantize(32).save("odd/palette.png")
    Image.fromarray(cmyk).save("odd/transparent.png")
    photo(30, 41).save("odd/small.png")
    photo(61, 300).save("odd/tall.png")
    cv2.imwrite("odd/deep.png", np.uint16(wide) * 257)
    cv2.imwrite("odd/deep-grey.png", np.uint16(black) * 257)
    for orientation in range(2, 9):
        exif = Image.Exif()
        exif[0x0112] = orientation
        wide.save(f"odd/turned-{orientation}.jpg", exif=exif, **quality)
    wide.save("odd/turned.png", exif=exif)
    names = sorted(path.name for path in Path("odd").iterdir())
    write("odd/val_map.txt", "".join(f"{name} 0\n" for name in names))
    return names


def preprocessed(preset, size):
    """Returns the expected tensor, channels last, for each image of `odd_images`.

    OpenCV reads the image. The library that the preset imitates then resizes it.
    """
    import cv2
    from PIL import Image

    size = int(size)
    imagenet = np.float32([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]) * 255

    def preprocess(name):
        image = cv2.imread(f"odd/{name}")[..., ::-1]
        if name == "cmyk.jpg":
            # OpenCV's CMYK conversion divides by 256 instead of 255, which makes the
            # image almost one level lighter. So Pillow reads this image.
            image = np.asarray(Image.open(f"odd/{name}").convert("RGB"))
        if preset.startswith("ssd"):
            image = cv2.resize(np.float32(image), (size, size))
        else:
            short, cover = min(image.shape[:2]), int(size / 0.875)
            height, width = (cover * side // short for side in image.shape[:2])
            if preset in ("torchvision", "bicubic"):
                kernel = Image.BICUBIC if preset == "bicubic" else Image.BILINEAR
                image = np.asarray(
                    Image.fromarray(image).resize((width, height), kernel)
                )
                top, left = (round((side - size) / 2) for side in (height, width))
            else:
                kernel = cv2.INTER_AREA if preset == "resnet50" else cv2.INTER_LINEAR
                image = cv2.resize(image, (width, height), interpolation=kernel)
                top, left = ((side - size) // 2 for side in (height, width))
            image = image[top : top + size, left : left + size]
        if preset == "resnet50":
            return image - np.float32([123.68, 116.78, 103.94])
        if preset in ("mobilenet", "ssd"):
            return image / 127.5 - 1
        return (image - imagenet[0]) / imagenet[1]

    lines = Path("odd/val_map.txt").read_text().splitlines()
    return [preprocess(line.split()[0]).ravel().tolist() for line in lines]


def ready_made():
    """Writes one input tensor for each class of the colour classifier.

    Also writes last.npy, which has no label and the wrong shape (channels last).
    """
    Path("ready").mkdir()
    for colour in range(3):
        tensor = np.zeros((3, 16, 16), "float32")
        tensor[colour] = 1
        np.save(f"ready/{colour}.npy", tensor[None] if colour else tensor)
    write("ready/labels.csv", "file,label\n0.npy,0\n1.npy,1\n2.npy,2\n")
    np.save("ready/last.npy", tensor.transpose(1, 2, 0))


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
