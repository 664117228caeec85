"""Regression with an outcome (likelihoods/outcome.py). Near any line its rows are Gaussian ones, and so:

newton.py      the peak at given scales, by iteratively reweighted least squares, and Laplace's approximation there
levels.py      the largest grouping's effects, integrated out a level at a time
twin.py        importance sampling of the rest, from those approximations
existence.py   what makes such a posterior improper
"""
