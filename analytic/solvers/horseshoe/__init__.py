"""The horseshoe's twin: twin.py weighs particles, whose local variances sequential.py draws one after another."""
