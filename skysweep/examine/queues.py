"""Which of the queues that merging fills are worked on."""

from skysweep.incidents import keys
from skysweep.settings import Settings


def active_queues(settings: Settings) -> list[str]:
    opinions = settings.models.opinion_folder(settings.cache_dir) is not None
    return [keys.DUE_OPINIONS] * opinions + [keys.DUE_POSTURES] * settings.models.actions
