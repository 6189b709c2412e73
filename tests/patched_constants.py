"""`python patched_constants.py JSON SCRIPT ARGUMENTS` runs SCRIPT with other service constants."""

import importlib
import json
import runpy
import sys

if __name__ == "__main__":
    for qualified_name, value in json.loads(sys.argv[1]).items():
        module_name, name = qualified_name.split(".")
        module = importlib.import_module(f"bayesd.service.{module_name}")
        assert hasattr(module, name), f"{qualified_name} does not exist"
        setattr(module, name, value)
    del sys.argv[:2]
    runpy.run_path(sys.argv[0], run_name="__main__")
