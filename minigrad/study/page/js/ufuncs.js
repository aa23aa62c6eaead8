// NumPy's ufuncs, on one entry. True is 1 and false is 0. programs.py lists the same names.

import { erf, erfc, gammaln, psi } from "./special.js";

/** @typedef {(x: number, y: number, z: number) => number} Ufunc */

/** It has the sign of the divisor. @param {number} x @param {number} y */
function remainder(x, y) {
  const rest = x % y;
  if (rest === 0) return y < 0 ? -0 : 0;
  return rest < 0 === y < 0 ? rest : rest + y;
}

/** 1 // 0.1 is 9, although 1 / 0.1 rounds to 10. @param {number} x @param {number} y */
function floorDivide(x, y) {
  if (y === 0) return x / y;
  const rest = x % y;
  const truncated = Math.round((x - rest) / y);
  return rest !== 0 && rest < 0 !== y < 0 ? truncated - 1 : truncated;
}

/** A half goes to the even neighbour. @param {number} x */
export function rint(x) {
  return Math.abs(x % 1) === 0.5 ? 2 * Math.round(x / 2) : Math.round(x);
}

/** @param {number} x @param {number} y */
function logaddexp(x, y) {
  return x === y ? x + Math.LN2 : Math.max(x, y) + Math.log1p(Math.exp(-Math.abs(x - y)));
}

/** @type {Record<string, Ufunc>} */
export const UFUNCS = {
  copy: (x) => x,
  where: (condition, x, y) => (condition ? x : y),

  add: (x, y) => x + y,
  subtract: (x, y) => x - y,
  multiply: (x, y) => x * y,
  divide: (x, y) => x / y,
  negative: (x) => -x,
  power: (x, y) => (x === 1 || (x === -1 && Math.abs(y) === Infinity) ? 1 : x ** y),
  sqrt: Math.sqrt,
  hypot: (x, y) => Math.hypot(x, y),
  remainder,
  floor_divide: floorDivide,

  absolute: Math.abs,
  sign: Math.sign,
  floor: Math.floor,
  ceil: Math.ceil,
  trunc: Math.trunc,
  rint,
  maximum: (x, y) => Math.max(x, y),
  minimum: (x, y) => Math.min(x, y),
  fmax: (x, y) => (x >= y || Number.isNaN(y) ? x : y),
  fmin: (x, y) => (x <= y || Number.isNaN(y) ? x : y),

  exp: Math.exp,
  exp2: (x) => 2 ** x,
  expm1: Math.expm1,
  log: Math.log,
  log1p: Math.log1p,
  log2: Math.log2,
  log10: Math.log10,
  logaddexp,

  sin: Math.sin,
  cos: Math.cos,
  tan: Math.tan,
  arcsin: Math.asin,
  arccos: Math.acos,
  arctan: Math.atan,
  arctan2: Math.atan2,
  sinh: Math.sinh,
  cosh: Math.cosh,
  tanh: Math.tanh,
  arcsinh: Math.asinh,
  arccosh: Math.acosh,
  arctanh: Math.atanh,

  erf,
  erfc,
  gammaln,
  psi,
  ndtr: (x) => erfc(-x * Math.SQRT1_2) / 2,
  logit: (x) => Math.log(x / (1 - x)),
  xlogy: (x, y) => (x === 0 && !Number.isNaN(y) ? 0 : x * Math.log(y)),

  less: (x, y) => +(x < y),
  less_equal: (x, y) => +(x <= y),
  greater: (x, y) => +(x > y),
  greater_equal: (x, y) => +(x >= y),
  equal: (x, y) => +(x === y),
  not_equal: (x, y) => +(x !== y),
  isnan: (x) => +Number.isNaN(x),
  isinf: (x) => +(Math.abs(x) === Infinity),
  isfinite: (x) => +Number.isFinite(x),
  logical_not: (x) => +(x === 0),
  logical_and: (x, y) => +(x !== 0 && y !== 0),
  logical_or: (x, y) => +(x !== 0 || y !== 0),
  logical_xor: (x, y) => +((x !== 0) !== (y !== 0)),

  // These three are only ever given booleans.
  invert: (x) => 1 - x,
  bitwise_and: (x, y) => x & y,
  bitwise_or: (x, y) => x | y,
};
