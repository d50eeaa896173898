//! A text is found by any query that it holds, and an excerpt's matches can be cut out of it.

#[path = "../../../crates/store/src/search/words.rs"]
mod words;

use std::collections::HashSet;

use a2ax_proto::Message;
use a2ax_store::{Entry, TaskText};
use words::{Grams, for_each_word};

fn words_of(text: &str, grams: Grams) -> HashSet<String> {
    let mut words = HashSet::new();
    for_each_word(text, grams, |word, place| {
        assert!(!word.is_empty() && text.get(place).is_some_and(|original| !original.is_empty()));
        words.insert(word.to_owned());
    });
    words
}

/// The first line is the query, and the rest stands around it in the text.
pub fn check(input: &str) {
    let (query, around) = input.split_once('\n').unwrap_or((input, ""));
    let text = format!("{around} {query} {around}");
    let wanted = words_of(query, Grams::Longest);
    assert!(wanted.is_subset(&words_of(&text, Grams::All)));

    let mut task = TaskText::default();
    task.apply(&Entry::Replied(Message::agent(text)));
    let excerpt = task.excerpt(query);
    assert_eq!(excerpt.is_some(), !wanted.is_empty());
    if let Some(excerpt) = excerpt {
        assert!(excerpt.matches.iter().all(|place| excerpt.text.get(place.clone()).is_some()));
        assert!(excerpt.matches.is_sorted_by(|one, next| one.end <= next.start));
    }
}
