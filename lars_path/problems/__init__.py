"""From the arguments of a fitting function to a design, a loss and the record of their units.

`prepare` reads the `data`, checks the options, and has `assemble` standardise them into a Problem.
"""
