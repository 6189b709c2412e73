"""Temporal models: the forward filter, the step in which each finding counts, and alarms between readings."""
