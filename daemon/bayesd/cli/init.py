"""bayesd init"""

import os
import shlex
import shutil
from argparse import Namespace

from bayesd.errors import InputError
from bayesd.shipped import CONFIG_NAME, example_sites

NEXT_STEPS = """
Put your broker and topics in {config}, the same topics in the scenarios, and your own figures in
the model. Then:

  bayesd check {config}    # are the files sound?
  bayesd test {config}     # do the scenarios end as expected?
  bayesd run {config}"""


def run(options: Namespace) -> int:
    examples = example_sites()
    if (example := examples.get(options.example)) is None:
        raise InputError(f'unknown example "{options.example}"; expected one of: {", ".join(examples)}')
    files = sorted(path for path in example.rglob("*") if path.is_file())
    sources = {options.folder / path.relative_to(example): path for path in files}
    if taken := next(filter(os.path.lexists, sources), None):
        raise InputError(f"{taken} exists already, so nothing was written; name a new folder")
    for target, source in sources.items():
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)
        except OSError as error:
            raise InputError(f"{target}: cannot be written: {error.strerror}") from None
        print(f"wrote {target}")
    print(NEXT_STEPS.format(config=shlex.quote(str(options.folder / CONFIG_NAME))))
    return 0
