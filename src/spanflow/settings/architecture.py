"""Settings for tissue architecture."""

from spanflow.settings.base import Section


class Architecture(Section):
    pass
