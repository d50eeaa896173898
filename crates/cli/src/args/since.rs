//! A moment in the past, as people write it.

use jiff::{Span, Timestamp, ZonedDateTime, civil};

const EXPECTED: &str = "expected how long ago, such as 30m, 1h or 2d; today or yesterday; or a date or time, \
    such as 2026-02-03 or 2026-02-03T04:05:06Z";

pub fn since(text: &str) -> Result<Timestamp, &'static str> {
    read(text.trim(), &ZonedDateTime::now()).ok_or(EXPECTED)
}

/// A time without an offset is in the zone of `now`.
fn read(text: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    if let Ok(timestamp) = text.parse() {
        return Some(timestamp);
    }
    let moment = if text.eq_ignore_ascii_case("today") {
        now.start_of_day()
    } else if text.eq_ignore_ascii_case("yesterday") {
        now.yesterday().and_then(|day| day.start_of_day())
    } else if let Ok(span) = text.parse::<Span>() {
        // "1h ago" reads as a negative span, and means the same as "1h".
        now.checked_sub(span.abs())
    } else {
        let local: civil::DateTime = text.parse().ok()?;
        local.to_zoned_datetime(now.time_zone().clone())
    };
    Some(moment.ok()?.timestamp())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lengths_of_time_count_back_and_dates_are_local() -> Result<(), jiff::Error> {
        let now = "2026-02-03T12:00:00+02:00[+02:00]".parse()?;
        let cases = [
            ("1h", "2026-02-03T09:00:00Z"),
            ("1h30m", "2026-02-03T08:30:00Z"),
            ("2 days ago", "2026-02-01T10:00:00Z"),
            ("1w", "2026-01-27T10:00:00Z"),
            ("today", "2026-02-02T22:00:00Z"),
            ("Yesterday", "2026-02-01T22:00:00Z"),
            ("2026-01-05", "2026-01-04T22:00:00Z"),
            ("2026-01-05 08:30", "2026-01-05T06:30:00Z"),
            ("2026-01-05T08:30:00-01:00", "2026-01-05T09:30:00Z"),
        ];
        for (text, moment) in cases {
            assert_eq!(read(text, &now), Some(moment.parse()?), "{text}");
        }
        for unclear in ["", "5", "01/02/2026", "19000y"] {
            assert_eq!(read(unclear, &now), None, "{unclear}");
        }
        Ok(())
    }
}
