"""The kind of asset that a command is about."""

from bayesd.config.specs import Kind, Site
from bayesd.errors import InputError
from bayesd.notation.text import printable
from bayesd_engine import unknown


def chosen_kind(site: Site, name: str) -> Kind:
    """The one that --kind names, which a site with only one need not."""
    kinds = {kind.name: kind for kind in site.kinds}
    if not name and len(kinds) == 1:
        return site.kinds[0]
    if name not in kinds:
        raise InputError(printable(f"--kind: {unknown('kind', name, kinds)}"))
    return kinds[name]
