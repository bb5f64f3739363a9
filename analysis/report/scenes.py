"""Sections use ``context.scenes``."""

from operator import attrgetter

Scenes = attrgetter("scenes")
