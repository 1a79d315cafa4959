"""Weather-aware RT-DETR, on the `transformers` implementation."""

from skysweep.vision.queries import Stream

VARIANTS: dict[str, Stream] = {
    "plain": "none",
    "pl": "none",
    "waa": "fog_density",
    "waa-published": "fog_density",
    "wfe": "enhanced",
}
"""Each variant, and the second stream that it takes."""

PRETRAINED = "PekingU/rtdetr_v2_r18vd"
