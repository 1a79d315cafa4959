"""Which of the queues that merging fills are worked on."""

from skysweep.core.settings import Settings
from skysweep.search.incidents.examination import Examination


def queues_for(opinions: bool, postures: bool) -> list[Examination]:
    wanted: dict[Examination, bool] = {"opinions": opinions, "postures": postures}
    return [queue for queue, is_wanted in wanted.items() if is_wanted]


def active_queues(settings: Settings) -> list[Examination]:
    return queues_for(settings.models.opinion_folder(settings.cache_dir) is not None, settings.models.actions)
