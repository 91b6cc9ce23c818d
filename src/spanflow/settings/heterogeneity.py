"""Settings for marker heterogeneity and adjusted Cox models."""

from spanflow.settings.base import Section


class Heterogeneity(Section):
    pass


class Adjusted(Section):
    pass
