"""The configuration file: read, checked and turned into plain values."""

from bayesd.config.loader import load_site, rebuild_site
from bayesd.config.sources import Sources
from bayesd.config.specs import Broker, Site

__all__ = ["Broker", "Site", "Sources", "load_site", "rebuild_site"]
