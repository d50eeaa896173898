//! Bounds how much of a protobuf message is decoded. Two bytes of it can become hundreds in memory.

use bytes::{Buf, Bytes};

/// A buffer that reports its end after a number of reads, which stops the decoder. A field takes two or three reads.
pub(super) struct Metered<'a> {
    pub bytes: &'a [u8],
    pub reads_left: usize,
}

impl Buf for Metered<'_> {
    fn remaining(&self) -> usize {
        if self.reads_left == 0 { 0 } else { self.bytes.len() }
    }

    fn chunk(&self) -> &[u8] {
        self.bytes
    }

    fn advance(&mut self, count: usize) {
        self.reads_left = self.reads_left.saturating_sub(1);
        self.bytes.advance(count);
    }

    /// The default would panic if the end came within a varint.
    fn get_u8(&mut self) -> u8 {
        self.bytes.get_u8()
    }

    fn copy_to_bytes(&mut self, length: usize) -> Bytes {
        self.bytes.copy_to_bytes(length)
    }
}
