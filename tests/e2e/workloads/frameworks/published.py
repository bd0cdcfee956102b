"""Exports a published classifier to ONNX, and prints its top-1 accuracy.

The export follows the publisher's documentation. The accuracy is measured with the
framework's own preprocessing and runtime. The arguments are the model's name on Hugging
Face, and the folder for the exported files.
"""

import shutil
import sys
from pathlib import Path

import timm
import torch
import transformers
from huggingface_hub import hf_hub_download
from PIL import Image

PHOTOS = Path("data/classification")
name, folder = sys.argv[1], Path(sys.argv[2])
folder.mkdir()

if name.startswith("timm/"):
    model = timm.create_model(f"hf_hub:{name}", pretrained=True, exportable=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    shutil.copy(hf_hub_download(name, "config.json"), folder)

    def logits(image):
        return model(transform(image)[None])
else:
    model = transformers.AutoModelForImageClassification.from_pretrained(name).eval()
    processor = transformers.AutoImageProcessor.from_pretrained(name)
    processor.save_pretrained(folder)

    def logits(image):
        return model(**processor(image, return_tensors="pt")).logits


torch.onnx.export(model, (torch.zeros(1, 3, 224, 224),), folder / "model.onnx")
rows = [line.split() for line in (PHOTOS / "val_map.txt").read_text().splitlines()]
with torch.no_grad():
    answers = [
        logits(Image.open(PHOTOS / file).convert("RGB")).argmax() for file, _ in rows
    ]
print(
    sum(int(answer) == int(label) for answer, (_, label) in zip(answers, rows))
    / len(rows)
)
