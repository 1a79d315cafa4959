"""Runs in the peers' own environment, since Ultralytics is under the AGPL. Its weights are untrained.

`export FOLDER` writes YOLO11n there. `sahi FOLDER VIDEO` prints the seconds that tiling takes on one frame.
"""

import sys
import time
from pathlib import Path

import cv2
from sahi import AutoDetectionModel
from sahi.predict import get_sliced_prediction
from ultralytics import YOLO


def export(folder: Path) -> None:
    YOLO("yolo11n.yaml").save(folder / "yolo11n.pt")
    YOLO(folder / "yolo11n.pt").export(format="onnx", imgsz=(1088, 1920), simplify=False)


def sahi(folder: Path, video: Path) -> None:
    model = AutoDetectionModel.from_pretrained(
        "ultralytics", model_path=str(folder / "yolo11n.pt"), device="cpu"
    )
    image, times_s = cv2.VideoCapture(str(video)).read()[1], []
    for _ in range(4):
        started = time.perf_counter()
        get_sliced_prediction(image, model, slice_height=640, slice_width=640, verbose=0)
        times_s.append(time.perf_counter() - started)
    print(min(times_s))


if __name__ == "__main__":
    paths = [Path(each) for each in sys.argv[2:]]
    if sys.argv[1] == "export":
        export(*paths)
    else:
        sahi(*paths)
