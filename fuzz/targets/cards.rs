//! A card of any generation that reads can be served to all of them, and reads back.
#![no_main]

use a2ax_fuzz::CODECS;
use a2ax_proto::{
    AgentCard, Json, Operation, Response,
    codec::{DEFAULT_MAX_DEPTH, from_json},
};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(card) = from_json::<AgentCard>(input, DEFAULT_MAX_DEPTH) else { return };
    let served = card.to_json_for_all_versions();
    let again: AgentCard = from_json(served.as_str().as_bytes(), usize::MAX).expect("what was written reads back");
    assert_eq!((&again.name, again.skills.len()), (&card.name, card.skills.len()));

    let (operation, response) = (Operation::GetExtendedAgentCard, Response::Card(card.into()));
    for codec in CODECS {
        codec.encode_response(&Json::default(), operation, &response, &mut Vec::new()).ok();
    }
});
