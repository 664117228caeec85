"""What users hold: the joint posterior, its marginals and contrasts, and the predictive."""
