import numpy as np

from bayestwin.analytic import (
    conditional_from_joint,
    conditional_table,
    joint_from_conditional,
    joint_table,
    most_probable,
)

x = [0, 0, 1, 1, 1]
y = [0, 0, 2, 1, 2]

conditional = conditional_table(x, y)
joint = joint_table(x, y)
predictions = most_probable(joint)

# Bayes' theorem, in each direction. Going back needs P(x).
p_x = joint.sum(axis=1)
gaps = [
    conditional_from_joint(joint) - conditional,
    joint_from_conditional(conditional, p_x) - joint,
]

numbers = {
    "P(y = 0 | x = 0)": conditional.loc[0, 0],
    "P(y = 1 | x = 1)": conditional.loc[1, 1],
    "P(y = 2 | x = 1)": conditional.loc[1, 2],
    "P(x = 0, y = 0)": joint.loc[0, 0],
    "P(x = 1, y = 1)": joint.loc[1, 1],
    "P(x = 1, y = 2)": joint.loc[1, 2],
    "Prediction at x = 0": predictions[0],
    "Prediction at x = 1": predictions[1],
    "Largest gap after Bayes' theorem, either way": np.abs(gaps).max(),
}

for name, value in numbers.items():
    print(f"{name}: {value:.6g}")
