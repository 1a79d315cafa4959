"""What the detector is asked to predict, and its losses."""

import torch
from torch import Tensor
from torch.nn import functional

from skysweep.lab.training.corpus import IGNORED
from skysweep.vision.peaks import STRIDE_PX

_BOX_WEIGHT = 1.5


def detection_losses(logits: Tensor, edges: Tensor, boxes: Tensor, classes: Tensor) -> tuple[Tensor, Tensor]:
    """Each picture's centre loss and box loss, scaled so that their sums are means over the batch's objects.

    A cell's target is its nearness to an object's centre, lowered where the cell's own box fits badly, so
    that the highest score goes with the best box.
    """
    batch, class_count = logits.shape[:2]
    x, y = _cell_centres(edges)
    x0, y0, x1, y1 = boxes[..., None].unbind(2)
    is_object = classes >= 0
    across, down = _bell(x, x0, x1) * is_object[..., None], _bell(y, y0, y1)
    nearness, owner = (down[..., :, None] * across[..., None, :]).flatten(2).max(1)
    near = nearness > 0.05
    nearness = nearness * near
    # Large objects cover more cells; without this they would drown the small ones.
    cells = (across.sum(2) * down.sum(2)).clamp(min=1).gather(1, owner)

    predicted = cell_boxes(edges)
    overlap, generalised = paired_overlaps(predicted, boxes.gather(1, owner[..., None].expand(-1, -1, 4)))
    box_loss = ((1 - generalised) * nearness / cells).sum(1)

    own_class = classes.gather(1, owner)[:, None] == torch.arange(class_count, device=logits.device)[:, None]
    target = own_class * (nearness * (0.4 + overlap.detach() * 0.8).clamp(max=1))[:, None]
    ignored = (classes == IGNORED)[..., None]
    rows, columns = (y >= y0 - 2) & (y <= y1 + 2) & ignored, (x >= x0 - 2) & (x <= x1 + 2)
    covered = rows.float().transpose(1, 2) @ columns.float()
    weight = torch.where(near, 2 / cells.sqrt(), (covered.reshape(batch, -1) == 0).float())
    flat = logits.flatten(2)
    entropy = functional.binary_cross_entropy_with_logits(flat, target, reduction="none")
    focal = entropy * (flat.sigmoid() - target) ** 2
    objects = is_object.sum().clamp(min=1)
    return 2 * (focal.sum(1) * weight).sum(1) / objects, _BOX_WEIGHT * box_loss / objects


def _cell_centres(maps: Tensor) -> tuple[Tensor, Tensor]:
    y, x = ((torch.arange(cells, device=maps.device) + 0.5) * STRIDE_PX for cells in maps.shape[2:])
    return x, y


def cell_boxes(edges: Tensor) -> Tensor:
    """The box that each cell predicts, as batch × cells × 4."""
    x, y = _cell_centres(edges)
    centres = torch.stack([x.repeat(len(y)), y.repeat_interleave(len(x))], 1)
    distances = edges.flatten(2).transpose(1, 2)
    return torch.cat([centres - distances[..., :2], centres + distances[..., 2:]], 2)


def _bell(cells: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """A Gaussian along one axis of each box, which is exactly 1 at the cell nearest the middle."""
    squared = ((cells - (low + high) / 2) / ((high - low) / 6).clamp(min=2.2)) ** 2
    return torch.exp((squared.amin(2, keepdim=True) - squared) / 2)


def paired_overlaps(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """Intersection over union of paired boxes, plain and generalised."""

    def area(low: Tensor, high: Tensor) -> Tensor:
        width, height = (high - low).clamp(min=0).unbind(-1)
        return width * height

    (low, high), (other_low, other_high) = first.chunk(2, -1), second.chunk(2, -1)
    shared = area(torch.maximum(low, other_low), torch.minimum(high, other_high))
    union = area(low, high) + area(other_low, other_high) - shared + 1e-3
    hull = area(torch.minimum(low, other_low), torch.maximum(high, other_high)) + 1e-3
    return shared / union, shared / union - (hull - union) / hull


def relative_gap(student: Tensor, teacher: Tensor) -> Tensor:
    """The mean squared difference of two feature maps, over the teacher's variance."""
    return functional.mse_loss(student.float(), teacher.float()) / teacher.float().var()
