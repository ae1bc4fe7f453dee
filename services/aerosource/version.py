"""The version of aerosource. Each result is stored with it."""

__version__ = "0.2.0"
