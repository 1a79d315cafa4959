"""Reads labelled pictures in COCO, YOLO and Pascal VOC form."""

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any
from xml.etree import ElementTree
from xml.parsers import expat

import PIL.ExifTags
import PIL.Image
import yaml

from skysweep.core.errors import InputError, raise_error
from skysweep.core.files import find_files
from skysweep.footage.video.files import PICTURE_SUFFIXES

Box = tuple[float, float, float, float]

_CLASS_LISTS = ("data.yaml", "dataset.yaml", "classes.txt", "obj.names", "labels/classes.txt")
_VOC_EDGES = ("xmin", "ymin", "xmax", "ymax")
_YOLO_SLACK = 0.02


@dataclass
class Labelled:
    """A picture with boxes as x0, y0, x1, y1 in pixels, the class name of each, and areas to ignore."""

    path: Path
    boxes: list[Box] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    ignored: list[Box] = field(default_factory=list)

    def add(self, box: Box, name: str, where: str, *, ignore: bool = False) -> None:
        """Add a box; `where` is the file and line that an error should name."""
        if not name:
            raise InputError(f"{where}: the box's class has no name")
        if box[2] < box[0] or box[3] < box[1]:
            raise InputError(f"{where}: the box has a negative width or height")
        if ignore or box[2] == box[0] or box[3] == box[1]:
            self.ignored.append(box)
        else:
            self.boxes.append(box)
            self.names.append(name)


def read_labels(path: Path) -> list[Labelled]:
    """The pictures of a COCO file, or of a folder in any of the three forms."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if path.is_file():
        return read_coco(path)
    pictures = find_pictures(path)
    if coco_files := sorted(path.glob("[!.]*.json")) or sorted(path.glob("annotations/[!.]*.json")):
        if len(coco_files) > 1:
            raise InputError(f"{path}: holds {len(coco_files)} JSON files; name the COCO file to use")
        return read_coco(coco_files[0])
    if voc_files := sorted(path.rglob("[!.]*.xml")):
        return _read_voc(voc_files, pictures)
    if any(_yolo_file(picture).is_file() for picture in pictures):
        names = _yolo_names(path)
        return [_read_yolo(picture, names) for picture in pictures]
    raise InputError(f"{path}: no COCO (.json), Pascal VOC (.xml) or YOLO (.txt) labels found")


def find_pictures(folder: Path) -> list[Path]:
    """Every picture under `folder`, which must have one."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    return list(find_files([folder], PICTURE_SUFFIXES, raise_error))


def class_names(pictures: Iterable[Labelled]) -> tuple[str, ...]:
    """The classes that have a box, in alphabetical order."""
    return tuple(sorted({name for picture in pictures for name in picture.names}))


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from error


def read_yaml(path: Path) -> Any:
    try:
        return yaml.safe_load(read_text(path))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}, line {line}: {error.problem}") from error


def read_coco(path: Path, picture_dir: Path | None = None) -> list[Labelled]:
    """The pictures of a COCO file. They lie in `picture_dir`, or else near the file."""
    text = read_text(path)
    try:
        coco = json.loads(text)
        names = {category["id"]: str(category["name"] or "").strip() for category in coco["categories"]}
        files = {image["id"]: PureWindowsPath(image["file_name"]).as_posix() for image in coco["images"]}
        annotations = list(coco["annotations"])
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not JSON: {error.msg}") from error
    except (KeyError, TypeError) as error:
        raise InputError(
            f"{path}: COCO needs images, annotations and categories; it lacks {error}"
        ) from error
    here, above = path.parent, path.parent.parent
    split = path.stem.removeprefix("instances_")
    folders = [here / "images", here, above / split, above / "images" / split, above / "images"]
    pictures = {}
    for key, name in files.items():
        candidates = (folder / name for folder in ([picture_dir] if picture_dir else folders))
        if (found := next(filter(Path.is_file, candidates), None)) is None:
            raise InputError(f"{path}: its picture {name} is missing")
        pictures[key] = Labelled(found)
    lines = _bbox_lines(text, len(annotations))
    for index, annotation in enumerate(annotations):
        where = f"{path}, line {lines[index]}, annotation {index + 1}"
        try:
            picture, name = pictures[annotation["image_id"]], names[annotation["category_id"]]
            x, y, width, height = _numbers(annotation["bbox"], 4, where)
        except (KeyError, TypeError) as error:
            raise InputError(f"{where}: needs a bbox, a known image_id and a known category_id") from error
        picture.add((x, y, x + width, y + height), name, where, ignore=bool(annotation.get("iscrowd")))
    return list(pictures.values())


def _bbox_lines(text: str, count: int) -> list[int]:
    """The line of each annotation's box, which the JSON parser does not keep."""
    lines = [number for number, line in enumerate(text.split("\n"), 1) for _ in range(line.count('"bbox"'))]
    return (lines + (lines[-1:] or [1]) * count)[:count]


def _numbers(values: Sequence[Any], count: int, where: str) -> list[float]:
    try:
        numbers = [float(value) for value in values]
    except (TypeError, ValueError):
        numbers = []
    if len(numbers) != count or not all(map(math.isfinite, numbers)):
        raise InputError(f"{where}: expected {count} numbers, not {' '.join(map(str, values))!r:.80}")
    return numbers


def _yolo_file(picture: Path) -> Path:
    """The label file beside the picture, or under `labels` where the picture is under `images`."""
    beside = picture.with_suffix(".txt")
    for parent in picture.parents:
        if parent.name == "images" and not beside.is_file():
            return parent.with_name("labels") / beside.relative_to(parent)
    return beside


def _yolo_names(folder: Path) -> dict[int, str]:
    # A split such as images/train has its class list two folders up.
    lists = (parent / name for parent in (folder, *folder.absolute().parents[:2]) for name in _CLASS_LISTS)
    path = next(filter(Path.is_file, lists), None)
    if path is None:
        raise InputError(f"{folder}: YOLO labels need their class names, in data.yaml or classes.txt")
    if path.suffix != ".yaml":
        return dict(enumerate(line.strip() for line in read_text(path).splitlines() if line.strip()))
    content = read_yaml(path)
    names = content.get("names") if isinstance(content, dict) else None
    if not isinstance(names, list | dict):
        raise InputError(f"{path}: needs `names`, the list of classes")
    return {key: str(name) for key, name in (names.items() if isinstance(names, dict) else enumerate(names))}


def _read_yolo(path: Path, names: dict[int, str]) -> Labelled:
    picture, label_file = Labelled(path), _yolo_file(path)
    if not label_file.is_file():
        return picture
    width, height = _upright_size(path)
    for number, line in enumerate(read_text(label_file).splitlines(), 1):
        if not line.strip():
            continue
        where = f"{label_file}, line {number}"
        index, x, y, across, down = _numbers(line.split(), 5, where)
        if index not in names:
            raise InputError(f"{where}: class {index:g} is not among the {len(names)} named classes")
        if not all(-_YOLO_SLACK <= value <= 1 + _YOLO_SLACK for value in (x, y, across, down)):
            raise InputError(f"{where}: YOLO boxes are shares of the picture's size, from 0 to 1")
        x0, x1 = (x - across / 2) * width, (x + across / 2) * width
        y0, y1 = (y - down / 2) * height, (y + down / 2) * height
        picture.add((x0, y0, x1, y1), names[int(index)], where)
    return picture


def _upright_size(path: Path) -> tuple[int, int]:
    try:
        with PIL.Image.open(path) as image:
            on_its_side = image.getexif().get(PIL.ExifTags.Base.Orientation, 1) > 4
            return (image.height, image.width) if on_its_side else image.size
    except PIL.UnidentifiedImageError as error:
        raise InputError(f"{path}: not a picture, or a damaged one") from error


def _read_voc(label_files: list[Path], paths: list[Path]) -> list[Labelled]:
    pictures = [Labelled(path) for path in paths]
    by_stem: dict[str, list[Labelled]] = {}
    for picture in pictures:
        by_stem.setdefault(picture.path.stem, []).append(picture)
    for label_file in label_files:
        root, lines = _parse_xml(label_file)
        stem = label_file.stem if label_file.stem in by_stem else Path(root.findtext("filename", "")).stem
        if stem not in by_stem:
            raise InputError(f"{label_file}: no picture has its name")
        # Splits may repeat a name: take the picture in the nearest folder.
        picture = max(by_stem[stem], key=lambda one: len({*one.path.parents} & {*label_file.parents}))
        for item in root.findall("object"):
            where = f"{label_file}, line {lines[item]}"
            name = item.findtext("name", "").strip()
            edges = [item.findtext(f"bndbox/{edge}", f"no {edge}") for edge in _VOC_EDGES]
            x0, y0, x1, y1 = _numbers(edges, 4, where)
            picture.add((x0, y0, x1, y1), name, where, ignore=item.findtext("difficult", "").strip() == "1")
    return pictures


def _parse_xml(path: Path) -> tuple[ElementTree.Element, dict[ElementTree.Element, int]]:
    """The root element, and the line on which each element starts."""
    builder, parser = ElementTree.TreeBuilder(), expat.ParserCreate()
    lines: dict[ElementTree.Element, int] = {}

    def start(tag: str, attributes: dict[str, str]) -> None:
        lines[builder.start(tag, attributes)] = parser.CurrentLineNumber

    parser.StartElementHandler = start
    parser.EndElementHandler = builder.end
    parser.CharacterDataHandler = builder.data
    try:
        parser.Parse(path.read_bytes(), True)
    except expat.ExpatError as error:
        raise InputError(f"{path}, line {error.lineno}: not XML: {expat.ErrorString(error.code)}") from error
    return builder.close(), lines
