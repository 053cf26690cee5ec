"""The network, its loss and its search. Pure: nothing here knows files or text.

Axes, for the whole package: M members, B batch, S source, T target, K beam, E embedding, H hidden,
G gates (4 H), V vocabulary, R rows of a vocabulary, P topic, N anything else.
"""
