"""Reading robots.txt."""

from botgate.robots.file import RobotsTxt

__all__ = ["RobotsTxt"]
