"""A naive implementation of docs/rules.md, to compare the core with. It imports nothing from bayesd."""
