// Sorts a WebAssembly module's bytes into streams. Bytes of one kind compress a tenth better than their mix.

export const OPCODES = 0;
const READ_LOCALS = 1;
const WRITTEN_LOCALS = 2;
const OFFSETS = 3;
const CONSTANTS = 4;
const CALLEES = 5;
const LABELS = 6;
const DATA = 7;
const OTHER = 8;
export const STREAM_COUNT = 9;

const HEADER_BYTES = 8;
const CODE_SECTION = 10;
const DATA_SECTION = 11;
const BLOCK = 0x02;
const LOOP = 0x03;
const IF = 0x04;
const END = 0x0b;
const I32_ADD = 0x6a;

/**
 * Goes through a module of this length, and has the mover move each byte to or from its stream. Packing and
 * unpacking both take this walk.
 *
 * - `mover.move(stream)` gives the byte, and `mover.at` is the position in the module.
 * - `mover.opcodeAfterNumber()` looks past the number that comes next.
 * - `mover.sized(moveBody)` handles a function's size, which is in no stream because its body implies it.
 */
export function walk(mover, length) {
  moveUntil(mover, HEADER_BYTES, OTHER);
  while (mover.at < length) {
    const section = mover.move(OTHER);
    const size = moveNumber(mover, OTHER);
    if (section === CODE_SECTION) {
      for (let left = moveNumber(mover, OTHER); left > 0; left--) mover.sized(moveBody);
    } else {
      moveUntil(mover, mover.at + size, section === DATA_SECTION ? DATA : OTHER);
    }
  }
}

function moveBody(mover) {
  // Each group of locals is a count and a type.
  for (let left = 2 * moveNumber(mover, OPCODES); left > 0; left--) moveNumber(mover, OPCODES);
  for (let depth = 1; depth > 0;) {
    const opcode = mover.move(OPCODES);
    if (opcode === BLOCK || opcode === LOOP || opcode === IF) depth++;
    if (opcode === END) depth--;
    moveOperands(mover, opcode);
  }
}

/** It knows the instructions that Rust's default target uses. If it misreads another, the build fails. */
function moveOperands(mover, opcode) {
  const isLoadOrStore = opcode >= 0x28 && opcode <= 0x3e;
  if (isLoadOrStore) {
    // The alignment nearly always follows from the opcode.
    moveNumber(mover, OPCODES);
    return moveNumber(mover, OFFSETS);
  }
  switch (opcode) {
    case BLOCK:
    case LOOP:
    case IF:
    case 0x23: // global.get
    case 0x24: // global.set
    case 0x25: // table.get
    case 0x26: // table.set
    case 0x3f: // memory.size
    case 0x40: // memory.grow
    case 0xd0: // ref.null
      return moveNumber(mover, OPCODES);
    case 0x11: // call_indirect, with a type and a table
    case 0x1c: // select, with a count of one and a type
      moveNumber(mover, OPCODES);
      return moveNumber(mover, OPCODES);
    case 0xfc: // A prefix. The operands after it name memory 0 or table 0 or 1, and pass for opcodes.
      return moveNumber(mover, OPCODES);
    case 0x0c: // br
    case 0x0d: // br_if
      return moveNumber(mover, LABELS);
    case 0x0e: // br_table
      for (let left = moveNumber(mover, LABELS); left > 0; left--) moveNumber(mover, LABELS);
      return moveNumber(mover, LABELS);
    case 0x10: // call
      return moveNumber(mover, CALLEES);
    case 0x20: // local.get
      return moveNumber(mover, READ_LOCALS);
    case 0x21: // local.set
    case 0x22: // local.tee
      return moveNumber(mover, WRITTEN_LOCALS);
    case 0x41: // i32.const
      return moveNumber(mover, mover.opcodeAfterNumber() === I32_ADD ? OFFSETS : CONSTANTS);
    case 0x42: // i64.const
      return moveNumber(mover, CONSTANTS);
    case 0x43: // f32.const
      return moveUntil(mover, mover.at + 4, CONSTANTS);
    case 0x44: // f64.const
      return moveUntil(mover, mover.at + 8, CONSTANTS);
  }
}

/** Moves a number in LEB128. Gives its value, which is right if it is a count or a size. */
function moveNumber(mover, stream) {
  let value = 0;
  for (let shift = 0; ; shift += 7) {
    const byte = mover.move(stream);
    value |= (byte & 0x7f) << shift;
    if ((byte & 0x80) === 0) return value;
  }
}

function moveUntil(mover, end, stream) {
  while (mover.at < end) mover.move(stream);
}
