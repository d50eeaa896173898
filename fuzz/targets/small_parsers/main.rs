//! Parsers that are too small for a target each. The input's first line names one, and the rest is its input.
#![no_main]

mod certificate;
mod postgres;
mod proxy;
mod search;
mod wal;

/// What the reader of proxies needs of its own crate.
mod net {
    #[derive(Clone, Debug)]
    pub struct InvalidProxy(#[allow(dead_code, reason = "only its crate shows it")] pub &'static str);
}

/// The start of a password, which no message may show.
const PASSWORD: &str = "hunter2hunter2";

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some(line_break) = input.iter().position(|byte| *byte == b'\n') else { return };
    let bytes = &input[line_break + 1..];
    let text = String::from_utf8_lossy(bytes);
    if text.contains(PASSWORD) {
        return;
    }
    match &input[..line_break] {
        b"certificate" => certificate::check(bytes),
        b"postgres" => postgres::check(&text),
        b"proxy" => proxy::check(&text),
        b"search" => search::check(&text),
        b"wal" => wal::check(bytes),
        _ => {}
    }
});
