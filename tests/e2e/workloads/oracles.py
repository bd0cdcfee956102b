"""Makes data, and what the usual tools make of it. The arguments are a function and its own."""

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
    return {**instances, "results": results, "map": pycocotools_map(instances, results)}


def coco_oracle(folder):
    files = sorted(Path(folder).glob("*.json"))
    return [coco_case(*(json.loads(file.read_text()) for file in files))]


def random_coco(seed):
    """On a coarse grid and with few scores, so that overlaps and scores often tie."""
    dice = random.Random(seed)
    images = dice.sample(range(1, 500), dice.randint(1, 12))
    ids, annotations, results = itertools.count(0 if seed % 10 == 0 else 1), [], []

    def box():
        return [dice.randint(0, 8) for _ in "xy"] + [dice.randint(0, 10) for _ in "wh"]

    def found(image, category, bbox):
        score = dice.randint(1, 6) / 6 if seed % 2 else dice.random()
        results.append(
            {"image_id": image, "category_id": category, "bbox": bbox, "score": score}
        )

    for image in images:
        for _ in range(dice.choice([0, 0, 1, 3, 9])):
            category, bbox = dice.choice([1, 2, 5]), box()
            crowd = int(dice.random() < 0.2)
            annotations.append(
                {"id": next(ids), "image_id": image, "category_id": category}
                | {"bbox": bbox, "area": bbox[2] * bbox[3], "iscrowd": crowd}
            )
            for _ in range(dice.randint(0, 3)):
                found(image, category, [x + dice.choice([0, 0, 0, 1]) for x in bbox])
        for _ in range(dice.choice([0, 2, 2, 10, 130])):
            found(image, dice.choice([1] * 20 + [2, 7, 99]), box())
    found(images[0], 1, box())
    dice.shuffle(results)
    instances = {
        "images": [{"id": image} for image in images],
        "annotations": annotations,
        "categories": [{"id": category} for category in (5, 1, 2, 7)],
    }
    return coco_case(instances, results)


def random_cocos(count):
    return [random_coco(seed) for seed in range(int(count))]


def map_of_log(annotations, log):
    """From MLPerf's accuracy log: an index, four corners, a score and a category for each box."""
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
    """Full of what a tokenizer has rules for. book.json has each one's spoilt translation."""
    dice = random.Random(1)
    words = "der Die größte naïve 東京 3.5 1,000 5-6 a-b it's (x) &amp; &quot;y&quot; <skipped> e.g. . , 7. .5 ,,a 9- --"
    words = [*words.split(), "$4/h", "„so“", "a\u00a0b", "c\x1fd", "x-\ny", "[z]_{}"]
    book, references = {}, []
    for number in range(int(count)):
        reference = dice.choices(words, k=dice.randint(1, 14))
        kept = [w if dice.random() < 0.7 else dice.choice(words) for w in reference]
        said = kept[: dice.choice([0, 3, 20, 20, 20])] + kept[: dice.choice([0, 0, 4])]
        book[f"{number}" + " ü" * (number % 9)] = dice.choice([" ", " ", ""]).join(said)
        references.append(" ".join(reference).replace("\n", ""))
    write("text/source.txt", "\n".join(book))
    write("text/reference.txt", "\ufeff" + "\r\n".join(references) + "\r\n\r\n")
    write("book.json", book)


def bleu(references, accuracy):
    """Of the translations in MLPerf's accuracy log: for all, and then for each subset."""
    import sacrebleu

    text = Path(references).read_text(encoding="utf-8-sig")
    references = text.rstrip("\n").split("\n")
    log = json.loads(Path(accuracy, "mlperf_log_accuracy.json").read_text())
    said = {entry["qsl_idx"]: bytes.fromhex(entry["data"]).decode() for entry in log}
    assert len(said) == len(references)
    with open(Path(accuracy, "predictions.csv"), newline="") as file:
        subsets = [int(row.get("subset", -1)) for row in csv.DictReader(file)]

    def score(lines):
        ours, theirs = ([side[line] for line in lines] for side in (said, references))
        return sacrebleu.corpus_bleu(ours, [theirs]).score / 100

    parts = range(max(subsets) + 1)
    return [score(said)] + [score([i for i in said if subsets[i] == n]) for n in parts]


def three_inputs():
    """For y = a * b + c. The files are of three kinds, which must all read alike."""
    a = np.float32([[1, 2], [10, 20]])
    b = np.float32([[3, 4]])
    c = np.float32([[0.1, 0.2], [0.3, 0.4], [0.5, 0.6]])
    for folder in ("inputs", "expected"):
        Path("abc", folder).mkdir(parents=True)
    np.save("abc/inputs/a.npy", np.asfortranarray(a))
    np.save("abc/inputs/1.npy", b[:, None].astype(">f4"))
    np.save("abc/inputs/c.npy", c)
    right = [x * y + z for x, y, z in itertools.product(a, b, c)]
    np.save("abc/expected/y.npy", np.float64(right))
    np.save("first-fastest.npy", [x * b[0] + z for z in c for x in a])
    np.save("doubles.npy", np.float64(c))
    np.save("huge.npy", np.full((6, 2), 2**53 + 1))
    for folder in ("inputs", "expected"):
        Path("matrices", folder).mkdir(parents=True)
    dice = np.random.default_rng(0)
    left, right = (
        dice.random((2, 3, 4), "float32"),
        dice.random((1, 2, 1, 4, 5), "float32"),
    )
    np.save("matrices/inputs/a.npy", left)
    np.save("matrices/inputs/b.npy", right)
    np.save("matrices/expected/y.npy", [matrix @ right[0] for matrix in left])
    np.save("objects.npy", np.array([{}]))


def odd_images():
    """Returns their names. Each has the label 0."""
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
    wide, sharp = photo(107, 75), {"quality": 95, "subsampling": 0}
    wide.save("odd/plain.jpg", **sharp)
    plain = Path("odd/plain.jpg").read_bytes()
    Path("odd/stray.jpg").write_bytes(plain.replace(b"\xff\xdb", b"stray\xff\xdb", 1))
    wide.save("odd/progressive.jpg", progressive=True, **sharp)
    wide.convert("L").save("odd/grey.jpg", **sharp)
    black = np.asarray(photo(107, 75).convert("L")) // 2
    cmyk = np.dstack([np.asarray(wide), black])
    Image.frombytes("CMYK", wide.size, cmyk.tobytes()).save("odd/cmyk.jpg", **sharp)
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
        wide.save(f"odd/turned-{orientation}.jpg", exif=exif, **sharp)
    wide.save("odd/turned.png", exif=exif)
    names = sorted(path.name for path in Path("odd").iterdir())
    write("odd/val_map.txt", "".join(f"{name} 0\n" for name in names))
    return names


def preprocessed(preset, size):
    """Each odd image as OpenCV reads it and as the preset's own library treats it, channels last."""
    import cv2
    from PIL import Image

    size = int(size)
    imagenet = np.float32([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]) * 255

    def one(name):
        image = cv2.imread(f"odd/{name}")[..., ::-1]
        if name == "cmyk.jpg":
            # OpenCV divides by 256 for 255, which makes it lighter by most of a level.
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
    return [one(line.split()[0]).ravel().tolist() for line in lines]


def ready_made():
    """Three tensors for the classifier of colours, one of each class."""
    Path("ready").mkdir()
    for colour in range(3):
        tensor = np.zeros((3, 16, 16), "float32")
        tensor[colour] = 1
        np.save(f"ready/{colour}.npy", tensor[None] if colour else tensor)
    write("ready/labels.csv", "file,label\n0.npy,0\n1.npy,1\n2.npy,2\n")
    np.save("ready/last.npy", tensor.transpose(1, 2, 0))


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
