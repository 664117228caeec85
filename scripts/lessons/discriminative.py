"""Discriminative and generative models.

A discriminative model describes y given x. A generative model describes x and y together. With discrete data
both are tables of shares, and Bayes' theorem turns one into the other by dividing each row by its total.

That total is the same for every y in a row, so both tables make the same predictions. Regression, in the
lessons that follow, is discriminative: it never models where x comes from.
"""

import numpy as np
from matplotlib.figure import Figure

from ...analytic import conditional_from_joint, conditional_table, joint_from_conditional, joint_table, most_probable
from . import Lesson


def run() -> Lesson:
    x, y = [0, 0, 1, 1, 1], [0, 0, 2, 1, 2]
    conditional, joint = conditional_table(x, y), joint_table(x, y)
    there = conditional_from_joint(joint) - conditional
    back = joint_from_conditional(conditional, joint.sum(axis=1)) - joint

    figure = Figure(figsize=(9, 3.2))
    titles = ("Discriminative: P(y | x), each row sums to 1", "Generative: P(x, y), all cells sum to 1")
    for ax, table, title in zip(figure.subplots(1, 2), (conditional, joint), titles, strict=True):
        ax.imshow(table, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        for (i, j), share in np.ndenumerate(table):
            text = f"{share:.2f}" + "\nprediction" * int(most_probable(table)[i] == j)
            ax.text(j, i, text, ha="center", va="center", color="white" if share > 0.55 else "black")
        ax.set(title=title, xlabel="y", ylabel="x", xticks=table.columns, yticks=table.index)

    numbers = {f"P(y = {b} | x = {a})": conditional.loc[a, b] for a, b in ((0, 0), (1, 1), (1, 2))}
    numbers |= {f"P(x = {a}, y = {b})": joint.loc[a, b] for a, b in ((0, 0), (1, 1), (1, 2))}
    numbers |= {f"Prediction at x = {a}": b for a, b in most_probable(joint).items()}
    numbers["Largest gap after Bayes' theorem, either way"] = float(np.abs([there, back]).max())
    return Lesson("P(y | x) = P(x, y) / P(x),  where P(x) sums P(x, y) over y", numbers, figure)
