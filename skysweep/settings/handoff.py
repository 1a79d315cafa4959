from skysweep.settings.section import Section


class HandoffSettings(Section):
    pass
