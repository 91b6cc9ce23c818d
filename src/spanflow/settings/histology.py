"""Settings for H&E slides."""

from spanflow.settings.base import Section


class Histology(Section):
    pass
