// Compresses a WebAssembly module to two thirds of what gzip leaves: it is sorted into streams, and each is LZMA.
// The result has the module's length and then, for each stream, its size, its compressed size and its compressed bytes.

import lzma from 'lzma-purejs';
import { LITERAL_CONTEXT_BITS } from './lzma.js';
import { STREAM_COUNT, walk } from './streams.js';
import { unpack } from './unpack.js';

/** The settings and the size, with which a `.lzma` file starts. */
const LZMA_HEADER_BYTES = 13;

/** Moves bytes from the module to the streams. */
class Splitter {
  at = 0;
  streams = Array.from({ length: STREAM_COUNT }, () => []);

  constructor(wasm) {
    this.wasm = wasm;
  }

  move(stream) {
    if (this.at === this.wasm.length) throw new Error('the module has an instruction that streams.js must learn');
    const byte = this.wasm[this.at++];
    this.streams[stream].push(byte);
    return byte;
  }

  opcodeAfterNumber() {
    return this.wasm[this.endOfNumber()];
  }

  sized(moveBody) {
    this.at = this.endOfNumber();
    moveBody(this);
  }

  endOfNumber() {
    let last = this.at;
    while (this.wasm[last] & 0x80) last++;
    return last + 1;
  }
}

function compress(stream) {
  const file = [];
  const output = { writeByte: (byte) => file.push(byte), flush() {} };
  lzma.compressFile(Uint8Array.from(stream), output, { d: 21, fb: 273, lc: LITERAL_CONTEXT_BITS, lp: 0, pb: 0 });
  const compressed = Buffer.from(file.slice(LZMA_HEADER_BYTES));
  return Buffer.concat([uint32(stream.length), uint32(compressed.length), compressed]);
}

function uint32(value) {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}

export function pack(wasm) {
  const splitter = new Splitter(wasm);
  walk(splitter, wasm.length);
  const packed = Buffer.concat([uint32(wasm.length), ...splitter.streams.map(compress)]);
  if (!wasm.equals(unpack(packed))) throw new Error('the packed module does not unpack to the same bytes');
  return packed;
}
