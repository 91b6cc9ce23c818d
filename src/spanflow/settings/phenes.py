"""Settings for serial sections and phenes."""

from spanflow.settings.base import Section


class Sections(Section):
    pass


class Phenes(Section):
    pass
