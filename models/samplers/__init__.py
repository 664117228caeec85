"""The samplers. analytic/plan.py says which one a model gets.

sweep.py   the general one, made of row_weights.py, local_variances.py and moves.py
gibbs/     compiled kernels, for one block of weights under normal noise
nuts.py    NUTS on the plain PyMC model
"""
