from skysweep.settings.section import Section


class MapSettings(Section):
    pass
