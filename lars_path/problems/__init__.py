"""From the arguments of a fitting function to a design, a loss and the record of their units.

Start at `prepare`, which reads the `data`, checks the options and standardises.
"""
