"""Newton's method on ordinary NumPy code: a root by the slope, a minimum by the Hessian.

python examples/newton.py
"""

import numpy as np

import minigrad as mg

print("The root of x^2 - 2. The correct digits double with each step:")
value_and_slope = mg.value_and_grad(lambda x: x**2 - 2)
x = 1.0
for step in range(1, 6):
    y, slope = value_and_slope(x)
    x -= y / slope
    print(f"  {step}  {x:.15f}")


def rosenbrock(p):
    return np.sum(100 * np.square(p[1:] - p[:-1] ** 2) + np.square(1 - p[:-1]))


print("\nThe minimum of Rosenbrock's valley:")
gradient, hessian = mg.grad(rosenbrock), mg.hessian(rosenbrock)
p = np.array([-1.2, 1.0])
for step in range(1, 8):
    p -= np.linalg.solve(hessian(p), gradient(p))
    print(f"  {step}  ({p[0]:9.6f}, {p[1]:9.6f})  height {rosenbrock(p):.3g}")
print(f"Distance from (1, 1): {np.linalg.norm(p - 1):.3g}")
