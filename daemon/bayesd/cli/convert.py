"""bayesd convert"""

from argparse import Namespace

from bayesd.cli.files import check_destination, open_model, write_model
from bayesd.notation.text import counted


def run(options: Namespace) -> int:
    network = open_model(options.model)
    check_destination(options.out, options.force)
    write_model(network, options.out)
    print(f"wrote {counted(len(network.nodes), 'node')} to {options.out}")
    return 0
