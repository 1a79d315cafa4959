import numpy as np
import pytest
import torch

from skysweep.lab.training.calibration import fit_log_odds
from skysweep.lab.training.corpus import IGNORED
from skysweep.lab.training.detector import detector_weights, edge_filtered, load_detector
from skysweep.lab.training.labels import Labelled
from skysweep.lab.training.loss import cell_boxes, detection_losses
from skysweep.lab.training.network import normalise_contrast
from skysweep.lab.training.scoring import score
from skysweep.lab.training.verifier import cut_close_ups
from skysweep.vision.enhancers import load_enhancer
from skysweep.vision.runtime import Network, Processor
from skysweep.vision.types import Detections
from skysweep.vision.verifier import close_up
from skysweep.vision.weights import model_file

NOISE = np.random.default_rng(0).integers(0, 256, (1, 96, 96, 3), np.uint8)


def test_normalisation_undoes_an_even_fog():
    clear = torch.from_numpy(NOISE).float()
    foggy = 0.2 * clear + torch.tensor([170.0, 160, 150])
    torch.testing.assert_close(normalise_contrast(foggy), normalise_contrast(clear), atol=0.03, rtol=0)


def test_the_shipped_onnx_and_pytorch_weights_agree():
    with torch.no_grad():
        expected = load_detector(detector_weights("shipped"), 1).eval()(torch.from_numpy(NOISE[:, :64]))
    logits, edges = Network(model_file("detector.onnx", None))(NOISE[:, :64])
    np.testing.assert_allclose(logits, expected[0], atol=0.1)
    np.testing.assert_allclose(edges, expected[1], rtol=0.05)


def test_training_and_live_use_cut_the_same_close_up():
    middle, side = torch.tensor([[20.3, 70.0]]), torch.tensor([[61.0]])
    trained = cut_close_ups(torch.from_numpy(NOISE), torch.tensor([0]), middle, side)[0].numpy()
    assert np.abs(trained - close_up(NOISE[0], 20.3, 70.0, 61.0)).mean() < 1.5


def test_training_and_live_use_apply_the_same_edge_filter():
    trained = edge_filtered(torch.from_numpy(NOISE))[0].numpy()
    live = load_enhancer("edge", None, Processor(1))(NOISE[0])
    np.testing.assert_allclose(trained[1:-1, 1:-1], live[1:-1, 1:-1], atol=1)


def test_descending_the_loss_finds_the_box_and_leaves_ignored_areas_alone():
    logits = torch.full((1, 2, 16, 16), -1.0, requires_grad=True)
    log_edges = torch.full((1, 4, 16, 16), 2.0, requires_grad=True)
    boxes, classes = torch.tensor([[[9.0, 6, 19, 30], [40, 40, 60, 60]]]), torch.tensor([[1, IGNORED]])
    optimiser = torch.optim.Adam([logits, log_edges], 0.05)
    for _ in range(150):
        optimiser.zero_grad()
        sum(detection_losses(logits, log_edges.exp(), boxes, classes)).sum().backward()
        optimiser.step()
    kind, cell = divmod(int(logits.argmax()), 256)
    assert kind == 1
    torch.testing.assert_close(cell_boxes(log_edges.exp())[0, cell], boxes[0, 0], atol=1, rtol=0)
    assert logits[0, 0, 12, 12] == -1 and logits[0, 0, 2, 12] < -2


def test_calibration_recovers_known_odds():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(20_000, 2))
    truth = rng.random(20_000) < 1 / (1 + np.exp(-(logits @ [2.0, 0.5] - 1)))
    assert fit_log_odds(logits, truth.astype(float)) == pytest.approx([2, 0.5, -1], abs=0.1)


def test_scoring_gives_the_average_precision_worked_out_by_hand(tmp_path):
    picture = Labelled(tmp_path, [(0, 0, 10, 10), (20, 0, 30, 10)], ["person"] * 2, [(100, 0, 200, 50)])
    # Ignored, right, wrong, right: precision is 1 up to half of the recall, and 2/3 beyond.
    boxes = np.array([[110, 5, 120, 15], [0, 0, 10, 10], [50, 0, 60, 10], [20, 0, 30, 10]], np.float32)
    found = Detections(boxes, np.array([0.9, 0.8, 0.7, 0.6], np.float32), np.zeros(4, np.int32))
    assert score([picture], [found], ["person"]).ap50 == pytest.approx((51 + 50 * 2 / 3) / 101)
    assert (
        score([picture], [Detections(boxes[:0], found.scores[:0], found.classes[:0])], ["person"]).ap50 == 0
    )
