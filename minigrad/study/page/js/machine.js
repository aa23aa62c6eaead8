// Runs a lowered program. The backward pass is in it as plain arithmetic, like the forward pass.

import { UFUNCS } from "./ufuncs.js";

/** @import { Instruction, Program, View } from "./data.js" */

/** @type {Record<string, string>} */
const REDUCTIONS = { sum: "add", max: "maximum", min: "minimum" };

/**
 * What storing a number as this dtype makes of it.
 * @param {string} dtype
 * @returns {(x: number) => number}
 */
export function castTo(dtype) {
  if (dtype === "float64") return (x) => x;
  if (dtype === "float32") return Math.fround;
  return dtype === "bool" ? (x) => +(x !== 0) : (x) => Math.trunc(x) + 0;
}

export class Machine {
  /** @param {Program} program */
  constructor(program) {
    /** Where each buffer begins in memory, and last where they all end. */
    this.starts = [0];
    for (const [i, { size }] of program.buffers.entries()) this.starts.push(this.starts[i] + size);
    this.blank = new Float64Array(this.starts[program.buffers.length]);
    for (const [i, { data }] of program.buffers.entries()) {
      this.blank.set(data?.map(Number) ?? [], this.starts[i]);
    }
    this.memory = this.blank.slice();
    this.inputs = Int32Array.from(program.inputs.flatMap((view) => this.addresses(view)));
    this.outputs = Int32Array.from(program.outputs.flatMap((view) => this.addresses(view)));
    this.valid = this.addresses(program.valid)[0];
    this.steps = program.instructions.map((instruction) => this.prepared(instruction));
    /** The entries of all the outputs of the last run, one after the other. */
    this.results = new Float64Array(this.outputs.length);
  }

  /**
   * Whether the results are valid. They are not if a label or an index is out of range.
   * @param {ArrayLike<number>} entries of all the inputs, one after the other
   */
  run(entries) {
    const { memory, inputs, outputs, results } = this;
    for (let i = 0; i < inputs.length; i++) memory[inputs[i]] = entries[i];
    for (const step of this.steps) step();
    for (let i = 0; i < outputs.length; i++) results[i] = memory[outputs[i]];
    if (memory[this.valid]) return true;
    memory.set(this.blank); // a bad index may have written over a constant
    return false;
  }

  /** Where each entry of a view is in memory. @param {View} view */
  addresses({ buffer, offset, shape, strides }) {
    let found = [this.starts[buffer] + offset];
    shape.forEach((length, axis) => {
      found = found.flatMap((start) => Array.from({ length }, (_, i) => start + i * strides[axis]));
    });
    return found;
  }

  /**
   * A function that carries out one instruction.
   * @param {Instruction} instruction
   * @returns {() => void}
   */
  prepared({ name, out, args }) {
    if (name === "matmul") return this.product(out, args[0], args[1]);
    if (name in REDUCTIONS)
      return this.prepared({ name: REDUCTIONS[name], out, args: [out, ...args] });
    const { memory } = this;
    const cast = castTo(out.dtype);
    const [to, a, b = a, c = a] = [out, ...args].map((view) =>
      Int32Array.from(this.addresses(view)),
    );
    if (name === "gather") {
      return () => {
        for (let i = 0; i < to.length; i++) memory[to[i]] = memory[a[i] + memory[b[i]]];
      };
    }
    if (name === "put" || name === "scatter") {
      return () => {
        for (let i = 0; i < to.length; i++) {
          const target = to[i] + memory[b[i]];
          memory[target] = cast(name === "put" ? memory[a[i]] : memory[target] + memory[a[i]]);
        }
      };
    }
    const ufunc = UFUNCS[name];
    return () => {
      for (let i = 0; i < to.length; i++) {
        memory[to[i]] = cast(ufunc(memory[a[i]], memory[b[i]], memory[c[i]]));
      }
    };
  }

  /** @param {View} out @param {View} a @param {View} b */
  product(out, a, b) {
    const { memory } = this;
    const cast = castTo(out.dtype);
    const last = out.shape.length - 1;
    // For each entry of the product, where its row of a and its column of b begin.
    const to = this.addresses(out);
    const rows = this.addresses({ ...a, shape: out.shape, strides: a.strides.with(last, 0) });
    const columns = this.addresses({
      ...b,
      shape: out.shape,
      strides: b.strides.with(last - 1, 0),
    });
    const [length, across, down] = [a.shape[last], a.strides[last], b.strides[last - 1]];
    return () => {
      for (let i = 0; i < to.length; i++) {
        let sum = 0;
        for (let k = 0; k < length; k++) {
          sum += memory[rows[i] + k * across] * memory[columns[i] + k * down];
        }
        memory[to[i]] = cast(sum);
      }
    };
  }
}
