"""The parts of scripts/test-field, which tries passdelta on real projects.

To add a project, describe it in projects.py. To add a check, write a function in checks.py and
name it in `CHECKS`. A check gets its builds from the `Workshop` of workshop.py.
"""
