"""The settings, and where they come from."""

from botgate.settings.load import load_settings
from botgate.settings.model import Settings

__all__ = ["Settings", "load_settings"]
