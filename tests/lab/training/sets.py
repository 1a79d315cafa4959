"""A small labelled set of red squares and blue bars, written in each form."""

import json

import cv2
import numpy as np

NAMES = ("bar", "square")
WIDTH, HEIGHT = 160, 128


def draw_set(folder, count=3):
    """Write pictures to `folder/images`, and return each one's (name, x0, y0, x1, y1) rows by file name."""
    rng, labels = np.random.default_rng(0), {}
    (folder / "images").mkdir(parents=True)
    for index in range(count):
        image = rng.integers(90, 130, (HEIGHT, WIDTH, 3), np.uint8)
        x, y = rng.integers(8, 40, 2).tolist()
        rows = [("square", x, y, x + 24, y + 24), ("bar", x + 80, y + 20, x + 92, y + 56)]
        for name, x0, y0, x1, y1 in rows:
            image[y0:y1, x0:x1] = (20, 20, 240) if name == "square" else (240, 60, 20)
        cv2.imwrite(str(folder / "images" / f"{index}.png"), image)
        labels[f"{index}.png"] = rows
    return labels


def write_coco(folder, labels, names=NAMES):
    coco = {
        "images": [{"id": index, "file_name": file} for index, file in enumerate(labels)],
        "categories": [{"id": index + 1, "name": name} for index, name in enumerate(names)],
        "annotations": [
            {"image_id": index, "category_id": names.index(name) + 1, "bbox": [x0, y0, x1 - x0, y1 - y0]}
            for index, rows in enumerate(labels.values())
            for name, x0, y0, x1, y1 in rows
        ],
    }
    (folder / "annotations.json").write_text(json.dumps(coco, indent=1))


def write_yolo(folder, labels):
    (folder / "labels").mkdir()
    (folder / "classes.txt").write_text("\n".join(NAMES) + "\n")
    for file, rows in labels.items():
        lines = [
            f"{NAMES.index(name)} {(x0 + x1) / 2 / WIDTH} {(y0 + y1) / 2 / HEIGHT} "
            f"{(x1 - x0) / WIDTH} {(y1 - y0) / HEIGHT}\n"
            for name, x0, y0, x1, y1 in rows
        ]
        (folder / "labels" / file).with_suffix(".txt").write_text("".join(lines))


def write_voc(folder, labels):
    (folder / "Annotations").mkdir()
    for file, rows in labels.items():
        objects = "".join(
            f"<object><name>{name}</name><bndbox><xmin>{x0}</xmin><ymin>{y0}</ymin>"
            f"<xmax>{x1}</xmax><ymax>{y1}</ymax></bndbox></object>\n"
            for name, x0, y0, x1, y1 in rows
        )
        (folder / "Annotations" / file).with_suffix(".xml").write_text(
            f"<annotation>\n{objects}</annotation>\n"
        )
