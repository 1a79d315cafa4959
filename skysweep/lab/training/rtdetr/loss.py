"""RT-DETR's own loss on Skysweep's crops, and the perceptual loss."""

import torch
from torch import Tensor
from torchvision.ops import box_convert

from skysweep.core.errors import InputError
from skysweep.lab.training.corpus import IGNORED
from skysweep.lab.training.loss import paired_overlaps, relative_gap
from skysweep.lab.training.pool import Batch
from skysweep.lab.training.rtdetr.network import WeatherDetr

_NOBODY_LOGIT = -20.0


def detection_loss(network: WeatherDetr, features: list[Tensor], batch: Batch) -> Tensor:
    """Varifocal, L1 and GIoU losses, summed over the decoder's layers and in training the denoising too."""
    side_px, classes = batch["image"].shape[1], batch["classes"]
    known = classes >= 0
    counts = known.sum(1).tolist()
    centred = box_convert(batch["boxes"][known] / side_px, "xyxy", "cxcywh")
    labels = [
        {"class_labels": kinds, "boxes": boxes}
        for kinds, boxes in zip(classes[known].split(counts), centred.split(counts), strict=True)  # type: ignore[no-untyped-call]
    ]
    answers = network.decode(features, labels)
    boxes = answers.intermediate_reference_points
    if not boxes.isfinite().all():
        raise InputError("training diverged: lower rtdetr_learning_rate, or choose a stable variant")
    logits = excused(answers.intermediate_logits, boxes * side_px, batch)
    loss, *_ = network.detr.loss_function(
        logits[:, -1],
        labels,
        boxes.device,
        boxes[:, -1],
        network.detr.config,
        logits,
        boxes,
        enc_topk_logits=excused(answers.enc_topk_logits, answers.enc_topk_bboxes * side_px, batch),
        enc_topk_bboxes=answers.enc_topk_bboxes,
        denoising_meta_values=answers.denoising_meta_values,
    )
    return torch.as_tensor(loss)


def excused(logits: Tensor, centred_px: Tensor, batch: Batch) -> Tensor:
    """The logits, with no loss or gradient left for those whose box is in an ignored area and on nobody."""
    flat = centred_px.detach().flatten(1, -2)[:, :, None]
    labels, classes = batch["boxes"][:, None], batch["classes"][:, None]
    inside = ((flat[..., :2] >= labels[..., :2]) & (flat[..., :2] <= labels[..., 2:])).all(3)
    corners = box_convert(flat, "cxcywh", "xyxy")
    on_someone = ((paired_overlaps(corners, labels)[0] > 0) & (classes >= 0)).any(2)
    spared = (inside & (classes == IGNORED)).any(2) & ~on_someone
    return logits.masked_fill(spared.reshape(*logits.shape[:-1], 1), _NOBODY_LOGIT)


def perceptual_loss(student: list[Tensor], teacher: list[Tensor], weight: float) -> Tensor:
    """Σ λ·‖teacher − student‖², where a level's λ is `weight` over its size and the teacher's variance."""
    return weight * torch.stack([relative_gap(*pair) for pair in zip(student, teacher, strict=True)]).sum()
