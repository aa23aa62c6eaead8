// The inputs as they are now, and every number that follows from them.

import { castTo, Machine } from "./machine.js";

/** @import { Input, Live, Source, Span } from "./data.js" */

/** @type {Record<string, (x: number) => boolean>} */
const TESTS = {
  zero: (x) => x === 0,
  nonzero: (x) => x !== 0,
  positive: (x) => x > 0,
  nan: Number.isNaN,
  spoiled: (x) => !Number.isFinite(x),
};

/** One number of an input. */
export class Entry {
  /** @param {Input} input @param {number} index in the flattened tensor */
  constructor(input, index) {
    this.input = input;
    this.at = input.start + index;
    this.place = input.place + index;
    this.gradient = input.gradient === null ? null : input.gradient + index;
    this.cast = castTo(input.dtype);
    this.isWhole = !input.dtype.startsWith("float");
    const indices = [];
    for (const length of input.shape.toReversed()) {
      indices.unshift(index % length);
      index = Math.floor(index / length);
    }
    this.subscript = indices.length ? `[${indices.join(", ")}]` : "";
    this.name = input.name + this.subscript;
  }
}

export class Run {
  /** @param {Live} live */
  constructor(live) {
    this.live = live;
    this.machine = new Machine(live.program);
    this.entries = live.inputs.flatMap((input) => input.values.map((_, i) => new Entry(input, i)));
    this.recorded = Float64Array.from(live.inputs.flatMap((input) => input.values.map(Number)));
    this.inputs = this.recorded.slice();
    /** By their places. */
    this.numbers = new Float64Array(live.size);
    this.outputs = live.sources.filter((source) => source.kind === "output");
    this.derived = new Map(
      live.sources.flatMap((source) =>
        source.kind === "output" ? [] : [[source.place, this.deriving(source)]],
      ),
    );
    this.isValid = true;
    /** Whether no number is an infinity or NaN. */
    this.isFinite = true;
    this.compute();
  }

  get hasChanged() {
    return this.live.inputs.some((input) => this.hasMoved(input));
  }

  /** Whether an input differs from the record's. @param {Input} input */
  hasMoved({ start, values }) {
    return values.some((_, i) => !Object.is(this.inputs[start + i], this.recorded[start + i]));
  }

  /** What does not follow the inputs that have changed. */
  get warnings() {
    const { inputs, warnings } = this.live;
    const due = warnings.filter((warning) => warning.inputs.some((i) => this.hasMoved(inputs[i])));
    return due.map(({ text }) => `⚠ ${text}`);
  }

  compute() {
    this.isValid = this.machine.run(this.inputs);
    const { results } = this.machine;
    let read = 0;
    for (const { place, size } of this.outputs) {
      for (let i = 0; i < size; i++) this.numbers[place + i] = results[read++];
    }
    this.isFinite = results.every(Number.isFinite);
    for (const [place, derive] of this.derived) this.numbers[place] = derive();
  }

  /** @param {number[]} places */
  at(places) {
    return places.map((place) => this.numbers[place]);
  }

  /**
   * A function for a number that sums others up for the reader.
   * @param {Exclude<Source, {kind: "output"}>} source
   * @returns {() => number}
   */
  deriving(source) {
    switch (source.kind) {
      case "changed":
        return () => +this.hasChanged;
      case "norm": {
        const places = placesIn(source.of);
        return () => normOf(this.at(places));
      }
      case "count":
        return this.counting(source.tests);
      case "origin": {
        const [of, after] = [source.of, source.after].map(placesIn);
        return () => {
          if (this.isFinite || this.at(after).some(TESTS.spoiled)) return 0;
          return this.at(of).find(TESTS.spoiled) ?? 0;
        };
      }
      case "excess":
        return () => {
          const terms = source.terms.map((factors) => this.at(factors).reduce((a, b) => a * b));
          const excess = this.numbers[source.total] - terms.reduce((a, b) => a + b);
          const rounding = source.noise * terms.reduce((sum, x) => sum + Math.abs(x), 0);
          return Math.abs(excess) > rounding ? excess : 0;
        };
    }
  }

  /** @param {[string, Span[]][]} named */
  counting(named) {
    const tests = named.map(([name, spans]) => ({ test: TESTS[name], places: placesIn(spans) }));
    const size = Math.max(...tests.map(({ places }) => places.length));
    const seeksFault = tests.some(({ test }) => test === TESTS.spoiled || test === TESTS.nan);
    return () => {
      if (seeksFault && this.isFinite) return 0;
      let count = 0;
      for (let i = 0; i < size; i++) {
        count += +tests.every(({ test, places }) => test(this.numbers[places[i] ?? places[0]]));
      }
      return count;
    };
  }
}

/** @param {Span[]} spans */
function placesIn(spans) {
  return spans.flatMap(([start, stop]) =>
    Array.from({ length: stop - start }, (_, i) => start + i),
  );
}

/** The Euclidean length, even where the squares would overflow. @param {number[]} entries */
function normOf(entries) {
  const largest = entries.reduce((most, x) => Math.max(most, Math.abs(x)), 0);
  if (!(largest > 0 && largest < Infinity)) return largest;
  return largest * Math.sqrt(entries.reduce((sum, x) => sum + (x / largest) ** 2, 0));
}
