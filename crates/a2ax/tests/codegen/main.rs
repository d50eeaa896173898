//! Generated Rust is compiled here as a module. Generated TypeScript meets `tsc` and a hub under `e2e/tour`.
#![allow(clippy::unwrap_used)]

mod awkward;

use std::collections::HashSet;

use a2ax::{
    AgentCard, Fleet, Message, SKILL_KEY,
    codegen::{Language, NoSkills, TypeScript, generate},
    proto::{AgentSkill, Request},
    testkit::{Harness, Script},
};

fn card() -> AgentCard {
    serde_json::from_str(include_str!("awkward.json")).unwrap()
}

fn card_of(ids: impl IntoIterator<Item = String>) -> AgentCard {
    let skills = ids.into_iter().map(|id| AgentSkill { id, ..AgentSkill::default() }).collect();
    AgentCard { skills, ..AgentCard::default() }
}

fn languages() -> [Language; 2] {
    [Language::Rust, Language::TypeScript(TypeScript { hooks: true, ..TypeScript::default() })]
}

fn agent() -> (Harness, Fleet) {
    let agent = Script::new().quote("booked: ").in_process().unwrap();
    let fleet = Fleet::builder().client("travel", agent.client_builder()).build().unwrap();
    (agent, fleet)
}

fn last_message(agent: &Harness) -> Message {
    let sent = agent.calls().into_iter().rev().find_map(|call| match call.request {
        Request::SendMessage(send) | Request::SendStreamingMessage(send) => Some(send.message),
        _ => None,
    });
    sent.unwrap()
}

#[test]
fn the_compiled_module_is_what_is_generated_now() {
    assert!(
        generate(&card(), &Language::Rust).unwrap() == include_str!("awkward.rs"),
        "in this test's folder, run `a2ax codegen awkward.json --out awkward.rs`"
    );
}

#[tokio::test]
async fn each_function_asks_for_exactly_its_skill() {
    let (agent, fleet) = agent();
    let mut asked = Vec::new();
    macro_rules! check {
        ($($function:ident $id:literal,)+) => {$(
            let sent = awkward::$function(&fleet, "travel", "to Oslo").await.unwrap();
            assert_eq!(sent.answer().await.unwrap(), "booked: to Oslo");
            assert_eq!(last_message(&agent).metadata.parse::<String>(SKILL_KEY).unwrap(), $id);
            asked.push($id);
        )+};
    }
    check! {
        send_named_only "",
        send_skill "!!!",
        send_3 "3",
        send_skill_2 "???",
        send_book_flight "BookFlight",
        send_proto "__proto__",
        send_a_1 "a-1",
        send_a1_2 "a1",
        send_bidi "bidi\u{202e}\u{2066}\u{200b}\u{feff}\u{e0041}",
        send_book_flight_3 "book-flight",
        send_book_flight_2 "book-flight-2",
        send_book_flight_4 "book_flight",
        send_cafe "cafe\u{301}",
        send_cafe_2 "caf\u{e9}",
        send_class "class",
        send_lines "lines\n\r\u{2028}\u{2029}\u{85}\0\t",
        send_quote_x_y "quote\"'`${x}{y}\\",
        send_self "self",
        send_skill_task "skill-task",
        send_twice "twice",
        send_twice_2 "twice",
        send_perevod "Перевод",
        send_fan_yi "翻译",
    }
    assert_eq!(asked.len(), card().skills.len());
    asked.dedup();
    assert_eq!(asked, awkward::SKILLS);
}

#[tokio::test]
async fn the_skill_overrides_the_callers_and_other_metadata_stays() {
    let (agent, fleet) = agent();
    let mut message = Message::user("to Oslo");
    message.metadata.insert(SKILL_KEY, "another");
    message.metadata.insert("seat", "12A");
    awkward::send_class(&fleet, "travel", message).await.unwrap();
    let metadata = last_message(&agent).metadata;
    assert_eq!(["a2aq/skillId", "seat"].map(|key| metadata.parse::<String>(key).unwrap()), ["class", "12A"]);
}

#[test]
fn the_order_of_a_cards_skills_changes_nothing() {
    let mut reversed = card();
    reversed.skills.reverse();
    for language in languages() {
        assert_eq!(generate(&reversed, &language), generate(&card(), &language));
    }
}

#[test]
fn no_hidden_character_reaches_the_source() {
    for language in languages() {
        let code = generate(&card(), &language).unwrap();
        let odd = |letter: &char| !matches!(letter, '\n' | ' '..='~' | '\u{301}') && !letter.is_alphabetic();
        assert_eq!(code.chars().find(odd), None);
    }
}

#[test]
fn a_cards_code_block_cannot_become_a_doctest() {
    let code = generate(&card(), &Language::Rust).unwrap();
    let (_, fenced) = code.split_once("/// `````text\n").unwrap();
    let (inside, after) = fenced.split_once("/// `````\n").unwrap();
    assert_eq!((inside.matches("panic!()").count(), after.matches("panic!()").count()), (2, 0));
}

#[test]
fn every_character_gives_a_plain_and_distinct_name() {
    let letters = ('\0'..='\u{17f}').chain(('\u{180}'..=char::MAX).step_by(499));
    let card = card_of(letters.flat_map(|letter| [letter.to_string(), format!("a{}2", letter.to_string().repeat(70))]));
    let signatures = [("pub async fn ", "("), ("export function send", "<Result>(")];
    for (language, (start, end)) in languages().into_iter().zip(signatures) {
        let code = generate(&card, &language).unwrap();
        let names: HashSet<_> = code.lines().filter_map(|line| line.strip_prefix(start)?.strip_suffix(end)).collect();
        assert_eq!(names.len(), card.skills.len());
        for name in names {
            let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            assert!(is_plain && !name.contains("__") && name.len() < 80, "{name}");
        }
    }
}

#[test]
fn a_card_without_skills_is_refused() {
    assert_eq!(generate(&card_of([]), &Language::Rust), Err(NoSkills));
}
