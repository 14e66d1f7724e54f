"""Choosing a model by cross-validation.

A call goes one way. `cross_validation` checks the arguments, `sample` and `splits` read the data
into `folds`, and `plan` fits all the rows. Then `fitted` fits each fold and has `held_out` score
it: at its knots, which `curve` pools into the error at every lambda, or where `search` asks.
"""
