//! A chain that parses has an agent in each step, and parses the same when each word is quoted.
#![no_main]

use a2ax_fleet::Chain;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(chain) = text.parse::<Chain>() else { return };
    assert!(!chain.steps.is_empty() && chain.steps.iter().all(|step| !step.agent.is_empty()));

    let quoted = |word: &str| format!(r#""{}""#, word.replace('\\', r"\\").replace('"', r#"\""#));
    let steps = chain.steps.iter().map(|step| format!("{} {}", quoted(&step.agent), quoted(&step.text)));
    assert_eq!(Vec::from_iter(steps).join("|").parse(), Ok(chain));
});
