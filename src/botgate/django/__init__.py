"""The gate as Django middleware. As an installed app, also system checks and a command."""

from botgate.django.middleware import BotGateMiddleware

__all__ = ["BotGateMiddleware"]
