"""Every setting, with its default, limits and help. Nothing here imports torch."""

from a3c.settings.groups import Settings

__all__ = ["Settings"]
