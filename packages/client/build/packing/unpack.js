// Undoes pack.js. The build puts this into each module's file.

import { decode } from './lzma.js';
import { OPCODES, STREAM_COUNT, walk } from './streams.js';

/** Moves bytes from the streams to the module. */
class Joiner {
  at = 0;
  positions = new Int32Array(STREAM_COUNT);

  constructor(streams, length) {
    this.streams = streams;
    this.wasm = new Uint8Array(length);
  }

  move(stream) {
    const byte = this.streams[stream][this.positions[stream]++];
    this.wasm[this.at++] = byte;
    return byte;
  }

  opcodeAfterNumber() {
    return this.streams[OPCODES][this.positions[OPCODES]];
  }

  /** Puts the body's size before it, in LEB128. */
  sized(moveBody) {
    const start = this.at;
    moveBody(this);
    const size = [];
    for (let rest = this.at - start; rest > 0; rest >>= 7) size.push(rest < 0x80 ? rest : (rest & 0x7f) | 0x80);
    this.wasm.copyWithin(start + size.length, start, this.at).set(size, start);
    this.at += size.length;
  }
}

export function unpack(packed) {
  const sizes = new DataView(packed.buffer, packed.byteOffset);
  const streams = [];
  const length = sizes.getUint32(0);
  for (let at = 4; at < packed.length;) {
    const size = sizes.getUint32(at);
    const end = at + 8 + sizes.getUint32(at + 4);
    streams.push(decode(packed.subarray(at + 8, end), size));
    at = end;
  }
  const joiner = new Joiner(streams, length);
  walk(joiner, length);
  return joiner.wasm;
}
