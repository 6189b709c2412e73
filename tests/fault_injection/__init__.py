"""Support modules of `resilience/test_fault_injection.py`."""
