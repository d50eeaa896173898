// Decodes raw LZMA, which browsers cannot. The names follow the specification in the LZMA SDK.

/** How many bits of the byte before a literal are its context: `lc`. There are no position bits: `lp` and `pb` are 0. */
export const LITERAL_CONTEXT_BITS = 1;

const STATE_COUNT = 12;
/** From this state on, the last thing decoded was a match. */
const FIRST_MATCH_STATE = 7;
const MIN_MATCH_LENGTH = 2;
/** Distances in this slot and above have bits without a model. */
const FIRST_DIRECT_SLOT = 14;
const ALIGN_BITS = 4;

/** Each is the chance in 2048 that a bit is zero. */
function probabilities(count) {
  return new Uint16Array(count).fill(1024);
}

class RangeDecoder {
  constructor(input) {
    this.input = input;
    this.at = 5;
    // These two are unsigned. Kept as signed 32-bit integers, V8 need not make floats of them.
    this.range = -1;
    this.code = (input[1] << 24) | (input[2] << 16) | (input[3] << 8) | input[4];
  }

  refill() {
    if (this.range >>> 24 !== 0) return;
    this.range <<= 8;
    this.code = (this.code << 8) | this.input[this.at++];
  }

  /** Decodes a bit with one of the probabilities, and adapts that. */
  bit(model, index) {
    const probability = model[index];
    const bound = Math.imul(this.range >>> 11, probability);
    const bit = this.code >>> 0 < bound >>> 0 ? 0 : 1;
    if (bit === 0) {
      this.range = bound;
      model[index] = probability + ((2048 - probability) >> 5);
    } else {
      this.range = (this.range - bound) | 0;
      this.code = (this.code - bound) | 0;
      model[index] = probability - (probability >> 5);
    }
    this.refill();
    return bit;
  }

  directBits(count) {
    let value = 0;
    for (let left = count; left > 0; left--) {
      this.range >>>= 1;
      const bit = this.code >>> 0 < this.range ? 0 : 1;
      if (bit === 1) this.code = (this.code - this.range) | 0;
      value = (value << 1) | bit;
      this.refill();
    }
    return value;
  }

  /** A number, highest bit first, where each bit has those before it as its context. */
  tree(model, start, count) {
    let node = 1;
    for (let left = count; left > 0; left--) node = (node << 1) | this.bit(model, start + node);
    return node - (1 << count);
  }

  /** The same, lowest bit first. */
  reverseTree(model, start, count) {
    let node = 1;
    let value = 0;
    for (let place = 0; place < count; place++) {
      const bit = this.bit(model, start + node);
      node = (node << 1) | bit;
      value |= bit << place;
    }
    return value;
  }

  /** The literal after a match also has the byte that would have continued the match as context, until they differ. */
  matchedLiteral(model, start, matchByte) {
    let node = 1;
    let isSameSoFar = true;
    for (let place = 7; place >= 0; place--) {
      const matchBit = (matchByte >> place) & 1;
      const bit = this.bit(model, start + node + (isSameSoFar ? (1 + matchBit) << 8 : 0));
      node = (node << 1) | bit;
      isSameSoFar &&= bit === matchBit;
    }
    return node - 256;
  }
}

class LengthDecoder {
  choices = probabilities(2);
  low = probabilities(8);
  middle = probabilities(8);
  high = probabilities(256);

  decode(bits) {
    if (bits.bit(this.choices, 0) === 0) return MIN_MATCH_LENGTH + bits.tree(this.low, 0, 3);
    if (bits.bit(this.choices, 1) === 0) return MIN_MATCH_LENGTH + 8 + bits.tree(this.middle, 0, 3);
    return MIN_MATCH_LENGTH + 16 + bits.tree(this.high, 0, 8);
  }
}

class DistanceDecoder {
  slots = probabilities(4 * 64);
  near = probabilities(128);
  align = probabilities(1 << ALIGN_BITS);

  /** Gives one less than the distance. A slot is the two highest bits of that, and how many follow. */
  decode(bits, length) {
    const slot = bits.tree(this.slots, 64 * Math.min(length - MIN_MATCH_LENGTH, 3), 6);
    if (slot < 4) return slot;
    const count = (slot >> 1) - 1;
    const base = (2 | (slot & 1)) << count;
    if (slot < FIRST_DIRECT_SLOT) return base + bits.reverseTree(this.near, base - slot, count);
    return base + (bits.directBits(count - ALIGN_BITS) << ALIGN_BITS) + bits.reverseTree(this.align, 0, ALIGN_BITS);
  }
}

/** Gives `size` bytes. It trusts its input, which the build has checked. */
export function decode(input, size) {
  const bits = new RangeDecoder(input);
  const literals = probabilities(0x300 << LITERAL_CONTEXT_BITS);
  const isMatch = probabilities(STATE_COUNT);
  const isRepeat = probabilities(STATE_COUNT);
  const isLongRepeat = probabilities(STATE_COUNT);
  /** Whether a repeat's distance is older than the last, than the second last and than the third last. */
  const isOlder = probabilities(3 * STATE_COUNT);
  const matchLengths = new LengthDecoder();
  const repeatLengths = new LengthDecoder();
  const distances = new DistanceDecoder();
  /** The last four distances, newest first. */
  const recent = [1, 1, 1, 1];
  const output = new Uint8Array(size);
  let at = 0;
  let state = 0;

  function literal() {
    const before = at === 0 ? 0 : output[at - 1];
    const start = 0x300 * (before >> (8 - LITERAL_CONTEXT_BITS));
    const followsMatch = state >= FIRST_MATCH_STATE;
    const byte = followsMatch
      ? bits.matchedLiteral(literals, start, output[at - recent[0]])
      : bits.tree(literals, start, 8);
    output[at++] = byte;
    state = Math.max(0, state < 10 ? state - 3 : state - 6);
  }

  function match() {
    const length = matchLengths.decode(bits);
    copy(distances.decode(bits, length) + 1, 3, length);
    state = state < FIRST_MATCH_STATE ? 7 : 10;
  }

  /** A match at one of the recent distances. */
  function repeat() {
    let age = 0;
    while (age < 3 && bits.bit(isOlder, age * STATE_COUNT + state) === 1) age++;
    if (age === 0 && bits.bit(isLongRepeat, state) === 0) {
      copy(recent[0], 0, 1);
      state = state < FIRST_MATCH_STATE ? 9 : 11;
    } else {
      copy(recent[age], age, repeatLengths.decode(bits));
      state = state < FIRST_MATCH_STATE ? 8 : 11;
    }
  }

  /** The distance becomes the newest, and the one of this age is dropped. */
  function copy(distance, age, length) {
    for (let place = age; place > 0; place--) recent[place] = recent[place - 1];
    recent[0] = distance;
    for (const end = at + length; at < end; at++) output[at] = output[at - distance];
  }

  while (at < size) {
    if (bits.bit(isMatch, state) === 0) literal();
    else if (bits.bit(isRepeat, state) === 0) match();
    else repeat();
  }
  return output;
}
