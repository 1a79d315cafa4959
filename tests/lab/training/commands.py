import itertools
from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import torch
from click.testing import CliRunner

from skysweep.cli import main
from skysweep.lab.training import loop


def skysweep(*arguments, exit_code=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result


@contextmanager
def a_second_a_step():
    """A minute is then 60 steps on any machine."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    with patch.object(loop, "time", SimpleNamespace(monotonic=itertools.count(1).__next__)):
        yield
    torch.set_num_threads(threads)
