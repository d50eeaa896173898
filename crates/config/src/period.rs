//! A length of time as flags and files write it.

use std::{borrow::Cow, fmt::Display, str::FromStr, time::Duration};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Stands for "no bound". It is finite so that adding it to a clock cannot overflow.
const UNBOUNDED: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

/// A length of time, written as `500ms`, `1m30s` or `30d`, or as a number of seconds.
///
/// # Examples
///
/// ```
/// use std::time::Duration;
///
/// let period: a2ax_config::Period = "1m30s".parse()?;
/// assert_eq!(period.0, Duration::from_secs(90));
/// # Ok::<(), a2ax_config::InvalidPeriod>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period(pub Duration);

/// The text is not a [`Period`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected a duration such as 500ms, 30s or 1m30s")]
#[non_exhaustive]
pub struct InvalidPeriod;

impl Period {
    /// The period as a bound on a wait, where zero means no bound.
    pub fn as_bound(self) -> Duration {
        if self.0.is_zero() { UNBOUNDED } else { self.0.min(UNBOUNDED) }
    }
}

impl FromStr for Period {
    type Err = InvalidPeriod;

    fn from_str(text: &str) -> Result<Self, InvalidPeriod> {
        let text = text.trim();
        let with_units = || {
            let span = text.parse::<jiff::Span>().ok()?;
            span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
        };
        let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        seconds.or_else(with_units).map(Self).ok_or(InvalidPeriod)
    }
}

impl Serialize for Period {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.as_secs() {
            seconds @ 60.. if self.0.as_millis().is_multiple_of(60_000) => {
                serializer.collect_str(&format_args!("{}m", seconds / 60))
            }
            _ => serializer.collect_str(&format_args!("{}s", self.0.as_secs_f64())),
        }
    }
}

impl<'de> Deserialize<'de> for Period {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        parse_text_or_number(deserializer)
    }
}

pub(crate) fn parse_text_or_number<'de, T, D>(deserializer: D) -> Result<T, D::Error>
where
    T: FromStr<Err: Display>,
    D: Deserializer<'de>,
{
    let text = match serde_json::Value::deserialize(deserializer)? {
        serde_json::Value::String(text) => text,
        other => other.to_string(),
    };
    text.parse().map_err(de::Error::custom)
}

impl JsonSchema for Period {
    fn schema_name() -> Cow<'static, str> {
        "Period".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"title": "duration", "type": ["string", "number"], "minimum": 0})
    }
}
