"""Which of the queues that merging fills are worked on."""

from skysweep.core.settings import Settings
from skysweep.search.store import keys


def active_queues(settings: Settings) -> list[str]:
    opinions = settings.models.opinion_folder(settings.cache_dir) is not None
    return [keys.DUE_OPINIONS] * opinions + [keys.DUE_POSTURES] * settings.models.actions
