"""The twin of any continuous posterior, from nothing but its log density and gradient.

target.py      what is asked of the density
block.py       which variables are Gaussian given the rest
precision.py   their precision matrix, read from the gradient
collapsed.py   the density of the rest, with those variables integrated out
peaks.py       its modes
integral.py    its integral, by the engine's Sobol rule
twin.py        marginals, accuracy and draws
"""
