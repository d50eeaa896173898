//! Splits a text into words, without their case and accents. Pure.
//!
//! Where a script has no spaces, every sequence of one, two and three characters counts as a word (n-grams).

use std::ops::Range;

use unicode_normalization::char::{decompose_compatible, is_combining_mark};

const LONGEST_GRAM: usize = 3;

/// Which n-grams a run of characters without spaces gives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Grams {
    /// For a text that is searched.
    All,
    /// For a query. The shorter ones would add nothing.
    Longest,
}

/// Calls `visit` with each folded word, and its place in `text`.
pub(super) fn for_each_word(text: &str, grams: Grams, visit: impl FnMut(&str, Range<usize>)) {
    let mut splitter = Splitter { grams, visit, folded: String::new(), units: Vec::new(), is_unspaced: false };
    for (at, character) in text.char_indices() {
        let place = at..at + character.len_utf8();
        if character.is_ascii_alphanumeric() {
            splitter.add_letter(character.to_ascii_lowercase(), place);
        } else if character.is_ascii() {
            splitter.end_run();
        } else if character.is_alphanumeric() {
            decompose_compatible(character, |piece| splitter.add(piece, place.clone()));
        } else {
            // A symbol is not spelled out, or "Acme™" would be one word.
            splitter.add(character, place);
        }
    }
    splitter.end_run();
}

struct Splitter<V> {
    grams: Grams,
    visit: V,
    /// The run so far: one word, or the last few characters of a script without spaces.
    folded: String,
    /// The word, or each of those characters with its marks.
    units: Vec<Unit>,
    is_unspaced: bool,
}

struct Unit {
    /// Where it starts in `folded`.
    offset: usize,
    place: Range<usize>,
}

impl<V: FnMut(&str, Range<usize>)> Splitter<V> {
    fn add(&mut self, character: char, place: Range<usize>) {
        if is_accent(character) {
            self.extend_unit("", place);
        } else if is_combining_mark(character) || continues_hangul_syllable(character) {
            self.extend_unit(character.encode_utf8(&mut [0; 4]), place);
        } else if is_unspaced(character) {
            self.add_unspaced(character, place);
        } else if character.is_alphanumeric() {
            for lower in character.to_lowercase() {
                match plain_spelling(lower) {
                    Some(letters) => letters.chars().for_each(|letter| self.add_letter(letter, place.clone())),
                    None => self.add_letter(lower, place.clone()),
                }
            }
        } else {
            self.end_run();
        }
    }

    fn extend_unit(&mut self, more: &str, place: Range<usize>) {
        if let Some(unit) = self.units.last_mut() {
            unit.place.end = place.end;
            self.folded.push_str(more);
        }
    }

    fn add_letter(&mut self, letter: char, place: Range<usize>) {
        if self.is_unspaced {
            self.end_run();
        }
        match self.units.last_mut() {
            Some(word) => word.place.end = place.end,
            None => self.units.push(Unit { offset: 0, place }),
        }
        self.folded.push(letter);
    }

    fn add_unspaced(&mut self, character: char, place: Range<usize>) {
        if !self.is_unspaced {
            self.end_run();
            self.is_unspaced = true;
        } else if self.grams == Grams::All || self.units.len() == LONGEST_GRAM {
            self.visit_last_grams();
        }
        if self.units.len() == LONGEST_GRAM {
            self.units.remove(0);
        }
        self.units.push(Unit { offset: self.folded.len(), place });
        self.folded.push(character);
    }

    /// Visits the words that end with the last unit.
    fn visit_last_grams(&mut self) {
        let Some(last) = self.units.last() else { return };
        let starts = if self.grams == Grams::All { &self.units[..] } else { &self.units[..1] };
        for first in starts {
            (self.visit)(&self.folded[first.offset..], first.place.start..last.place.end);
        }
    }

    fn end_run(&mut self) {
        self.visit_last_grams();
        self.folded.clear();
        self.units.clear();
        self.is_unspaced = false;
    }
}

/// Whether writers leave it out at will. Other marks, such as the vowels of Hindi, make another word.
fn is_accent(character: char) -> bool {
    match character {
        // Latin, Greek and Cyrillic accents.
        '\u{300}'..='\u{36f}' | '\u{1ab0}'..='\u{1aff}' | '\u{1dc0}'..='\u{1dff}' => true,
        // Hebrew and Arabic vowel points.
        '\u{591}'..='\u{5c7}' | '\u{64b}'..='\u{65f}' | '\u{670}' => is_combining_mark(character),
        // What only shapes a word: the soft hyphen, Arabic's stretch, joiners and variation selectors.
        '\u{ad}' | '\u{640}' | '\u{200c}' | '\u{200d}' | '\u{2060}' | '\u{fe00}'..='\u{fe0f}' => true,
        _ => false,
    }
}

/// For the letters that Unicode does not take apart.
fn plain_spelling(letter: char) -> Option<&'static str> {
    Some(match letter {
        'ß' => "ss",
        'æ' => "ae",
        'œ' => "oe",
        'ø' => "o",
        'ł' => "l",
        'đ' | 'ð' => "d",
        'ħ' => "h",
        'ı' => "i",
        'ς' => "σ",
        _ => return None,
    })
}

fn continues_hangul_syllable(character: char) -> bool {
    matches!(character, '\u{1160}'..='\u{11ff}')
}

/// Korean has spaces, but joins its particles to their words.
fn is_unspaced(character: char) -> bool {
    match character {
        // Thai, Lao, Tibetan and Burmese; Korean; Khmer.
        '\u{e00}'..='\u{109f}' | '\u{1100}'..='\u{115f}' | '\u{1780}'..='\u{17ff}' => character.is_alphanumeric(),
        // Japanese and Chinese.
        '\u{3005}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}' => character.is_alphanumeric(),
        // Emoji.
        '\u{2600}'..='\u{27bf}' | '\u{1f300}'..='\u{1faff}' => true,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(text: &str, grams: Grams) -> (String, String) {
        let mut words = Vec::new();
        let mut originals = Vec::new();
        for_each_word(text, grams, |word, place| {
            words.push(word.to_owned());
            originals.push(&text[place]);
        });
        (words.join(" "), originals.join(" "))
    }

    #[test]
    fn words_lose_their_case_and_accents_and_keep_their_places() {
        for (text, words, originals) in [
            ("Où est l'HÔTEL?", "ou est l hotel", "Où est l HÔTEL"),
            ("cafe\u{301} Straße İZMİR Łódź", "cafe strasse izmir lodz", "cafe\u{301} Straße İZMİR Łódź"),
            ("ΟΔΌΣ οδός", "οδοσ οδοσ", "ΟΔΌΣ οδός"),
            ("ＡＢＣ１ ﬁn Acme™ re\u{ad}fund", "abc1 fin acme refund", "ＡＢＣ１ ﬁn Acme re\u{ad}fund"),
            ("كَتَبَ काम कम", "كتب काम कम", "كَتَبَ काम कम"),
            ("\"a\" OR b* -c:\0d \u{301}", "a or b c d", "a OR b c d"),
        ] {
            assert_eq!(split(text, Grams::All), (words.into(), originals.into()));
        }
    }

    #[test]
    fn a_script_without_spaces_gives_its_short_sequences() {
        assert_eq!(split("去東京都x", Grams::All).1, "去 去東 東 去東京 東京 京 東京都 京都 都 x");
        assert_eq!(split("去東京都x東京、都", Grams::Longest).1, "去東京 東京都 x 東京 都");
        assert_eq!(split("ｶﾞｽ 한국", Grams::Longest).0, split("ガス \u{1112}\u{1161}\u{11ab}국", Grams::Longest).0);
    }
}
