import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import click

from skysweep.cli._options import server_options
from skysweep.cli._shared import Failures, until_interrupted, watch
from skysweep.core.errors import SkysweepError


@click.command()
@server_options
def command(config: Path | None, **options: object) -> None:
    """Start everything, and fly a simulated fleet through the real models.

    The demo has servers and a temporary folder of its own, so its people never reach a real search.
    """
    from skysweep.core.settings import load_settings
    from skysweep.footage.transport.publish import publish_file
    from skysweep.lab.simulate.fleet import write_demo
    from skysweep.server.access.links import sign_in_link
    from skysweep.server.startup.up import run_operation

    settings = load_settings(config, **options)
    parent = settings.data_dir if options["data_dir"] else None
    if parent:
        parent.mkdir(0o700, parents=True, exist_ok=True)
    with until_interrupted(), ExitStack() as exits:
        folder = Path(exits.enter_context(tempfile.TemporaryDirectory(prefix="skysweep-demo-", dir=parent)))
        click.echo("Drawing a simulated search and starting Skysweep")
        drawing = exits.enter_context(ThreadPoolExecutor(1)).submit(write_demo, folder)
        stack = exits.enter_context(run_operation(settings.in_scratch_folder(folder)))
        click.echo(f"Skysweep is ready. Open the map (simulated): {sign_in_link(stack.settings)}")
        demo, stop, failures = drawing.result(), threading.Event(), Failures()

        def fly(video: Path) -> None:
            try:
                publish_file(stack.settings, video, video.stem, failures, simulated=True, stop=stop)
            except SkysweepError as error:
                failures(error)

        flights = exits.enter_context(ThreadPoolExecutor(len(demo.videos)))
        exits.callback(stop.set)
        flying = [flights.submit(fly, video) for video in demo.videos]
        click.echo(f"{len(flying)} simulated drones are looking for {len(demo.people)} people. Ctrl-C stops.")
        watch(stack, flying)
