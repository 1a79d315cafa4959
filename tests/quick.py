"""What `pytest --quick` leaves out. A new test is quick unless it is added here.

An entry is a folder, a file or a test, under tests/. A file is left out before it is imported.
"""

from pathlib import Path

_NEED_TORCH_OR_ONNX = [
    "training",
    "examine/test_fetched.py",
    "vision/test_cuda.py",
    "vision/test_enhancers.py",
]
_NEED_A_BROWSER = ["web"]
_NEED_KAFKA_OR_TRITON = [
    "cluster/test_one_machine.py",
    "cluster/test_security.py",
    "faults",
    "system",
    "vision/test_triton.py",
]
_SLOW = [
    "access/test_schema.py",
    "access/test_tokens.py",
    "api/test_drones.py",
    "cli/test_commands.py",
    "cli/test_weather.py",
    "cluster/test_nodes.py",
    "coverage/test_areas.py",
    "examine/test_actions.py",
    "handoff/test_receivers.py",
    "handoff/test_scan_results.py",
    "incidents/test_merging.py::test_random_fleets_in_any_order_count_people_right",
    "loadtest",
    "media/test_media.py",
    "navigation/test_navigator.py",
    "operations/test_full_disk.py",
    "operations/test_lifecycle.py",
    "operations/test_review.py",
    "pipeline/test_importing.py",
    "pipeline/test_ingest.py",
    "pipeline/test_leases.py",
    "pipeline/test_overload.py",
    "pipeline/test_scan.py",
    "review/test_edits.py::test_any_edits_keep_every_sighting_and_number_and_undo_restores_each_state",
    "review/test_queries.py::test_each_shape_gives_what_trying_every_point_gives",
    "simulate/test_flight.py::test_two_drones_of_the_demo_see_each_person",
    "sources/test_bad_sources.py",
    "sources/test_commands.py",
    "sources/test_live_operation.py",
    "sources/test_outbox.py",
    "sources/test_protocols.py",
    "sources/test_telemetry_links.py",
    "telemetry/test_fuzz.py",
    "telemetry/test_real_files.py",
    "test_quick.py",
    "vision/test_detector.py::test_thermal_people_are_found_in_other_palettes",
    "vision/test_runtime.py",
]
LEFT_OUT = {*_NEED_TORCH_OR_ONNX, *_NEED_A_BROWSER, *_NEED_KAFKA_OR_TRITON, *_SLOW}
TESTS = Path(__file__).parent


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="Leave out what tests/quick.py lists.")


def pytest_ignore_collect(collection_path, config):
    if config.getoption("quick") and collection_path in {TESTS / each for each in LEFT_OUT}:
        return True
    return None  # False would overrule pytest's own reasons to ignore it.


def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        config.hook.pytest_deselected(items=[each for each in items if not _is_quick(each)])
        items[:] = filter(_is_quick, items)


def _is_quick(item):
    """A test that opens Chromium, or whose fixture starts Kafka, is left out wherever it is."""
    opens_browser = "chromium" in item.function.__code__.co_names
    given = item.callspec.params if hasattr(item, "callspec") else {}
    starts_kafka = given.get("log") == "kafka"
    listed = f"{item.path.relative_to(TESTS)}::{item.originalname}" in LEFT_OUT
    return not (opens_browser or starts_kafka or listed)
