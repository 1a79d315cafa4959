from skysweep.settings.section import Section


class IngestSettings(Section):
    pass
