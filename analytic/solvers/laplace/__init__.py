"""The Laplace prior without a Markov chain: the lasso, expectation propagation and importance sampling."""
