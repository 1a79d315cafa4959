"""What `pytest --quick` leaves out. A new test is quick unless it is added here.

An entry is a folder, a file or a test, under tests/. A file is left out before it is imported.
"""

from pathlib import Path

_NEED_TORCH_OR_ONNX = [
    "lab/training",
    "pipeline/examination/test_fetched.py",
    "vision/test_cuda.py",
    "vision/test_enhancers.py",
]
_NEED_A_BROWSER = ["server/web"]
_NEED_KAFKA_OR_TRITON = [
    "cluster/test_one_machine.py",
    "cluster/test_security.py",
    "faults",
    "system",
    "vision/test_triton.py",
]
_SLOW = [
    "server/access/test_schema.py",
    "server/access/test_tokens.py",
    "server/api/test_drones.py",
    "cli/test_commands.py",
    "cli/test_weather.py",
    "cluster/test_nodes.py",
    "search/coverage/test_areas.py",
    "pipeline/examination/test_actions.py",
    "server/handoff/test_receivers.py",
    "server/handoff/test_scan_results.py",
    "search/tracking/test_merging.py::test_random_fleets_in_any_order_count_people_right",
    "lab/loadtest",
    "search/media/test_media.py",
    "pipeline/analysis/test_navigator.py",
    "server/operation/test_full_disk.py",
    "server/operation/test_lifecycle.py",
    "server/operation/test_review.py",
    "pipeline/live/test_crashes.py",
    "pipeline/live/test_importing.py",
    "search/review/test_closed.py::test_dismissing_all_that_is_weak_in_a_real_scan_costs_no_alert",
    "server/monitoring/test_errors.py::test_the_demo_ends_with_the_error_if_its_drones_cannot_fly",
    "pipeline/live/test_consumer.py",
    "pipeline/live/test_leases.py",
    "pipeline/live/test_overload.py",
    "pipeline/scan/test_scan.py",
    "search/review/test_edits.py::test_any_edits_keep_every_sighting_and_number_and_undo_restores_each_state",
    "search/review/test_queries.py::test_each_shape_gives_what_trying_every_point_gives",
    "lab/simulate/test_flight.py::test_two_drones_of_the_demo_see_each_person",
    "sources/test_bad_sources.py",
    "sources/test_commands.py",
    "sources/test_live_operation.py",
    "sources/test_outbox.py",
    "sources/test_protocols.py",
    "sources/test_telemetry_links.py",
    "footage/telemetry/test_fuzz.py",
    "footage/telemetry/test_real_files.py",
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
