"""One recipe for each figure.

A recipe is named after the check of `rhm_validation` that measures its table. It has `TINY`, the
settings for a quick run in the tests, and ``draw(table)``, which needs that table alone. One that
is no check has its own ``measure(runner, **settings)``.
"""
