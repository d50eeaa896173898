//! Operations on JSON text that leave its numbers and key order alone.

/// Splits JSON into strings, scalars and punctuation, dropping white space.
pub(crate) fn tokens(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        rest = rest.trim_ascii_start();
        let length = token_length(rest.as_bytes())?;
        let (token, after) = rest.split_at_checked(length)?;
        rest = after;
        Some(token)
    })
}

fn token_length(text: &[u8]) -> Option<usize> {
    let ends_scalar = |byte: &u8| b"{}[],:\"".contains(byte) || byte.is_ascii_whitespace();
    Some(match text.first()? {
        b'"' => string_length(text),
        b'{' | b'}' | b'[' | b']' | b',' | b':' => 1,
        _ => text.iter().position(ends_scalar).unwrap_or(text.len()),
    })
}

fn string_length(text: &[u8]) -> usize {
    let mut at = 1;
    while let Some(found) = text.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        at += found + 1;
        if text[at - 1] == b'"' {
            return at;
        }
        at += 1;
    }
    text.len()
}

/// Whether arrays and objects nest more than `limit` deep. The text need not be valid JSON.
pub fn exceeds_depth(text: &[u8], limit: usize) -> bool {
    if memchr::memchr2_iter(b'{', b'[', text).nth(limit).is_none() {
        return false;
    }
    let mut depth = 0_usize;
    let mut at = 0;
    while let Some(byte) = text.get(at) {
        match byte {
            b'"' => at += string_length(&text[at..]) - 1,
            b'{' | b'[' if depth == limit => return true,
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        at += 1;
    }
    false
}

/// Whether arrays and objects have more than `limit` items after their first, not counting what is
/// under a key `data`. Each may cost hundreds of bytes once it is read, whereas data stays text.
pub fn exceeds_items(text: &[u8], limit: usize) -> bool {
    if text.len() <= limit || memchr::memchr_iter(b',', text).count() <= limit {
        return false;
    }
    let mut items = 0;
    let mut at = 0;
    let mut after_data = false;
    let mut depth_in_data = 0_usize;
    while items <= limit
        && let Some(byte) = text.get(at)
    {
        let length = if *byte == b'"' { string_length(&text[at..]) } else { 1 };
        match byte {
            b'"' => after_data = text[at..].starts_with(b"\"data\""),
            b'{' | b'[' if after_data || depth_in_data > 0 => depth_in_data += 1,
            b'}' | b']' => depth_in_data = depth_in_data.saturating_sub(1),
            b',' => {
                after_data = false;
                if depth_in_data == 0 {
                    items += 1;
                }
            }
            _ => {}
        }
        at += length;
    }
    items > limit
}

/// Writes the value that starts with `first` as [`Json::canonical`](super::Json::canonical) says.
pub(super) fn canonical<'a>(first: &str, rest: &mut impl Iterator<Item = &'a str>, depth: usize, out: &mut String) {
    match first {
        // Sorting recurses, so anything deeper is copied unsorted to avoid a stack overflow.
        "{" | "[" if depth == 0 => {
            let mut open = 1;
            out.push_str(first);
            while open > 0
                && let Some(token) = rest.next()
            {
                match token {
                    "{" | "[" => open += 1,
                    "}" | "]" => open -= 1,
                    _ => {}
                }
                out.push_str(token);
            }
        }
        "[" => {
            out.push('[');
            while let Some(token) = rest.next().filter(|token| *token != "]") {
                canonical(token, rest, depth - 1, out);
            }
            out.push(']');
        }
        "{" => {
            let mut written = String::new();
            let mut members = Vec::new();
            let mut start = 0;
            while let Some(token) = rest.next() {
                if matches!(token, "," | "}") {
                    members.push(start..written.len());
                    start = written.len();
                } else {
                    canonical(token, rest, depth - 1, &mut written);
                }
                if token == "}" {
                    break;
                }
            }
            members.sort_unstable_by_key(|member| &written[member.clone()]);
            for (at, member) in members.into_iter().enumerate() {
                out.extend([if at == 0 { "{" } else { "," }, &written[member]]);
            }
            out.push('}');
        }
        "," | ":" => out.push_str(first),
        scalar => match serde_json::from_str::<serde_json::Value>(without_zero_fraction(scalar)) {
            Ok(value) => out.push_str(&value.to_string()),
            Err(_) => out.push_str(scalar),
        },
    }
}

/// Lays valid JSON out with two spaces per level. Unlike `serde_json`'s pretty printer, it also
/// reaches into [`Json`](super::Json) values.
pub fn indent(json: &str) -> String {
    let mut out = String::with_capacity(json.len() * 2);
    let mut depth = 0_usize;
    let mut previous = "";
    for token in tokens(json) {
        let after_open = matches!(previous, "{" | "[");
        let closes = matches!(token, "}" | "]");
        depth = (depth + usize::from(after_open)).saturating_sub(usize::from(closes));
        if previous == "," || after_open != closes {
            out.push('\n');
            out.extend(std::iter::repeat_n("  ", depth));
        } else if previous == ":" {
            out.push(' ');
        }
        out.push_str(token);
        previous = token;
    }
    out
}

pub(super) fn whole_floats_as_integers(json: &str) -> String {
    tokens(json).map(without_zero_fraction).collect()
}

fn without_zero_fraction(token: &str) -> &str {
    match token.split_once('.') {
        Some((whole, fraction)) if fraction.bytes().all(|digit| digit == b'0') => whole,
        _ => token,
    }
}

/// Reads a number that came in a string. Beyond JSON's forms, it takes `+1`, `01`, `1.` and `.5`, as `str::parse` does.
///
/// That has a large table of its own, which the WebAssembly module would carry beside the JSON parser's.
pub fn parse_decimal(text: &str) -> Option<f64> {
    let sign = if text.starts_with('-') { "-" } else { "" };
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (digits, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let has_a_digit = !whole.is_empty() || !fraction.is_empty();
    if !has_a_digit || !is_digits(whole) || !is_digits(fraction) {
        return None;
    }
    // Zeros at the end would only cost precision.
    let significant = format!("{whole}{}", fraction.trim_end_matches('0'));
    let exponent = i64::from(exponent.parse::<i32>().ok()?) - (significant.len() - whole.len()) as i64;
    let significant = Some(significant.trim_start_matches('0')).filter(|digits| !digits.is_empty()).unwrap_or("0");
    serde_json::from_str(&format!("{sign}{significant}e{exponent}")).ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::parse_decimal;

    proptest! {
        #[test]
        fn a_decimal_reads_as_the_standard_library_reads_it(
            text in "[+-]?[0-9]{0,10}(\\.[0-9]{0,4})?([eE][+-]?[0-9]?)?|[-+.0-9e x]{0,3}"
        ) {
            prop_assert_eq!(parse_decimal(&text), text.parse().ok());
        }
    }
}
