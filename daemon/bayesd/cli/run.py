"""bayesd run"""

import gc
import os
import signal
from argparse import Namespace


def run(options: Namespace) -> int:
    # Importing the engine compiles its kernels the first time, and a stop meanwhile is still a clean one.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # until there is something to reload
    gc.disable()  # until the service starts, as all that is imported is there to stay
    from bayesd import service
    from bayesd.config import Site, load_site
    from bayesd.logs import configure_logging, log

    configure_logging()

    def load() -> Site:
        site = load_site(options.config)
        for kind in site.kinds:
            for remark in kind.plan.network.remarks:
                log.warning("about the model's file", remark=remark, kind=kind.name)
        return site

    return service.run(load(), reload=load)
