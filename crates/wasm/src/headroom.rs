//! Grows the module's memory in few, large steps.
//!
//! The allocator grows it by 64 KiB at a time. V8 counts each step as a new buffer of the memory's whole size, and so
//! runs a full garbage collection after every few. While a fleet's cache fills, that adds half to the cost of a call.

use std::{arch::wasm32::memory_size, cell::Cell, hint::black_box};

const PAGE_BYTES: usize = 64 << 10;

thread_local! {
    static PAGES_SEEN: Cell<usize> = const { Cell::new(0) };
}

/// If the allocator has had to grow the memory, makes room for a quarter more. Pages take no RAM until they are used.
pub fn keep() {
    let pages = memory_size::<0>();
    if pages == PAGES_SEEN.get() {
        return;
    }
    // Memory never shrinks, so what is freed here stays with the allocator.
    let mut room = Vec::<u8>::new();
    let _ = room.try_reserve_exact(pages / 4 * PAGE_BYTES);
    drop(black_box(room));
    PAGES_SEEN.set(memory_size::<0>());
}
