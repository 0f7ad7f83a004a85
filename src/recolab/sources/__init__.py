"""The handling of input that all fields share.

`paths` finds files, and `reading` logs or refuses bad input. `tables` reads CSV and Parquet, with
the help of `headings` and `text`; `number_lists` reads short tables that need no header, and
`identity` names events. `cache` keeps simulated data, `pythia` starts that generator, and `extras`
checks for optional packages.
"""
