//! Tests of the model, the codecs and the fold.
#![allow(clippy::unwrap_used)]

mod approvals;
mod cards;
mod dialects;
mod errors;
mod fold;
mod frameworks;
mod generate;
#[cfg(feature = "grpc")]
mod grpc;
mod json;
mod reading;
mod retry;
mod round_trips;
#[cfg(feature = "signed-card")]
mod signed_cards;
mod surrogates;
mod usage;

use serde_json::Value;

fn read<T: serde::de::DeserializeOwned>(value: Value) -> T {
    serde_json::from_str(&value.to_string()).unwrap()
}

fn written(value: &impl serde::Serialize) -> Value {
    serde_json::to_value(value).unwrap()
}

fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(0xa2a);
    proptest::test_runner::Config { cases: 128, rng_seed, failure_persistence: None, ..Default::default() }
}
