"""Options whose help lists the telemetry formats or the kinds of detector that are there."""

from collections.abc import Callable
from typing import Any

import click


class ListingOption(click.Option):
    """Ends its help with `listing()`. That imports every plug-in, so it is called only when help is shown."""

    def __init__(self, *declarations: Any, listing: Callable[[], str], **settings: Any) -> None:
        super().__init__(*declarations, **settings)
        self._listing = listing

    def get_help_record(self, ctx: click.Context) -> tuple[str, str] | None:
        record = super().get_help_record(ctx)
        return record and (record[0], f"{record[1]} {self._listing()}")


def flight_logs() -> str:
    from skysweep.footage.telemetry.formats import formats_of_kind, titles_of

    return f"A log is {titles_of(formats_of_kind(is_log=True))}."


def detector_kinds() -> str:
    from skysweep.vision.detectors import all_kinds

    return f"Kinds of detector: {'; '.join(f'{name}, {kind.title}' for name, kind in all_kinds().items())}."
