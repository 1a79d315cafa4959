"""Each module here defines one `EXPORT`. The API, the page's menu and `scan` offer all that they find."""

import importlib
import pkgutil
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from skysweep.search.exports.entries import Snapshot


class Export(NamedTuple):
    file_name: str
    media_type: str
    label: str
    """What the page's menu calls it."""
    write: Callable[[Snapshot], bytes]
    menu_order: int = 100


@cache
def all_exports() -> dict[str, Export]:
    """Every export by its file name, in the order of the menu."""
    modules = [importlib.import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__)]
    exports = sorted((each.EXPORT for each in modules), key=lambda export: export.menu_order)
    return {export.file_name: export for export in exports}
