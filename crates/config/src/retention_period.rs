//! A length of time after which data is deleted, which must leave no doubt about its unit.

use std::{borrow::Cow, str::FromStr, time::Duration};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer};

use crate::{Period, period::parse_text_or_number};

/// How long data is kept, written as `30d`, `12h` or `90min`. Zero keeps it for ever.
///
/// Unlike a [`Period`], it cannot be a bare number or have `m` as its only unit. Someone who means
/// three days or six months would otherwise lose everything older than three seconds or six minutes.
///
/// # Examples
///
/// ```
/// use std::time::Duration;
///
/// use a2ax_config::RetentionPeriod;
///
/// assert_eq!("6min".parse::<RetentionPeriod>()?.duration(), Some(Duration::from_secs(360)));
/// assert!("6m".parse::<RetentionPeriod>().is_err());
/// # Ok::<(), a2ax_config::InvalidRetentionPeriod>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RetentionPeriod(Duration);

/// The text is not a [`RetentionPeriod`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidRetentionPeriod {
    /// It is a bare number.
    #[error("this deletes data, so it needs a unit, as in 30d for days, 12h for hours or 90s for seconds")]
    NoUnit,
    /// Its only unit is `m`.
    #[error("this deletes data, and m could be minutes or months; write minutes as in 6min, and months as in 180d")]
    MinutesOrMonths,
    /// It is no length of time, or has a unit whose length varies.
    #[error("expected a duration such as 30d, 12h or 90min; write months and years in days")]
    Malformed,
}

impl RetentionPeriod {
    /// `None` for zero, which keeps everything.
    pub fn duration(self) -> Option<Duration> {
        if self.0.is_zero() { None } else { Some(self.0) }
    }
}

impl FromStr for RetentionPeriod {
    type Err = InvalidRetentionPeriod;

    fn from_str(text: &str) -> Result<Self, InvalidRetentionPeriod> {
        let letters: String = text.chars().filter(|character| character.is_alphabetic()).collect();
        match text.parse::<Period>() {
            Ok(Period(Duration::ZERO)) => Ok(Self(Duration::ZERO)),
            _ if letters.eq_ignore_ascii_case("m") => Err(InvalidRetentionPeriod::MinutesOrMonths),
            // Without letters it may also be `30:00:00`. A number may have letters, as `3e1` does.
            Ok(_) if letters.is_empty() || text.trim().parse::<f64>().is_ok() => Err(InvalidRetentionPeriod::NoUnit),
            Ok(Period(duration)) => Ok(Self(duration)),
            Err(_) => Err(InvalidRetentionPeriod::Malformed),
        }
    }
}

impl<'de> Deserialize<'de> for RetentionPeriod {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        parse_text_or_number(deserializer)
    }
}

impl JsonSchema for RetentionPeriod {
    fn schema_name() -> Cow<'static, str> {
        "RetentionPeriod".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"title": "duration with a unit", "type": "string"})
    }
}

#[cfg(test)]
mod tests {
    use super::{InvalidRetentionPeriod::*, *};

    #[test]
    fn only_a_unit_that_cannot_be_misread_is_taken() {
        const DAY: u64 = 24 * 3600;
        for (text, expected) in [
            ("30d", Ok(Some(30 * DAY))),
            (" 2 weeks ", Ok(Some(14 * DAY))),
            ("36500d", Ok(Some(36_500 * DAY))),
            ("6min", Ok(Some(360))),
            ("1h30m", Ok(Some(5400))),
            ("3s", Ok(Some(3))),
            ("0", Ok(None)),
            ("3", Err(NoUnit)),
            ("0.5", Err(NoUnit)),
            ("3e1", Err(NoUnit)),
            ("30:00:00", Err(NoUnit)),
            ("6m", Err(MinutesOrMonths)),
            ("6 M", Err(MinutesOrMonths)),
            ("6mo", Err(Malformed)),
            ("P6M", Err(Malformed)),
            ("1y", Err(Malformed)),
            ("-3d", Err(Malformed)),
            ("", Err(Malformed)),
        ] {
            let seconds = text.parse().map(|period: RetentionPeriod| period.duration().map(|kept| kept.as_secs()));
            assert_eq!(seconds, expected, "{text:?}");
        }
    }
}
