// The special functions of SciPy that JavaScript lacks.

const ROOT_PI = Math.sqrt(Math.PI);
const BERNOULLI = [1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6]; // B₂, B₄, ...
const ASYMPTOTIC = 15; // from here on, those seven terms give every digit

/** @param {number} x @returns {number} */
export function erf(x) {
  if (!(Math.abs(x) < 2)) return Math.sign(x) * (1 - erfc(Math.abs(x)));
  let term = x;
  let sum = x;
  for (let n = 1; n < 40; n++) {
    term *= (2 * x * x) / (2 * n + 1);
    sum += term;
  }
  return (2 / ROOT_PI) * Math.exp(-x * x) * sum;
}

/** In the tail, by Laplace's continued fraction. @param {number} x @returns {number} */
export function erfc(x) {
  if (x < 2) return 1 - erf(x);
  let fraction = x;
  for (let n = 80; n > 0; n--) fraction = x + n / 2 / fraction;
  return Math.exp(-x * x) / (ROOT_PI * fraction);
}

/** ln |Γ(x)|, by Stirling's series. @param {number} x @returns {number} */
export function gammaln(x) {
  if (!Number.isFinite(x)) return x;
  if (x === 1 || x === 2) return 0;
  if (x <= 0) return Math.log(Math.PI / Math.abs(Math.sin(Math.PI * (x % 1)))) - gammaln(1 - x);
  let product = 1;
  for (; x < ASYMPTOTIC; x++) product *= x;
  let sum = (x - 0.5) * Math.log(x) - x + Math.log(2 * Math.PI) / 2;
  for (const [i, b] of BERNOULLI.entries()) {
    sum += b / ((2 * i + 2) * (2 * i + 1) * x ** (2 * i + 1));
  }
  return sum - Math.log(product);
}

/** The digamma function. @param {number} x @returns {number} */
export function psi(x) {
  if (x === 0) return -1 / x;
  if (x < 0) return x % 1 ? psi(1 - x) - Math.PI / Math.tan(Math.PI * (x % 1)) : NaN;
  let sum = 0;
  for (; x < ASYMPTOTIC; x++) sum -= 1 / x;
  for (const [i, b] of BERNOULLI.entries()) sum -= b / ((2 * i + 2) * x ** (2 * i + 2));
  return sum + Math.log(x) - 0.5 / x;
}
