from skysweep.settings.section import Section


class WebSettings(Section):
    pass
