//! Any password reaches the driver as it was meant, and no message about a Postgres URL shows it.

#[allow(dead_code, reason = "the reader is private to its crate, so its module is compiled in here")]
#[path = "../../../crates/store/src/postgres/url.rs"]
mod url;

use a2ax_store::postgres::Address;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::PASSWORD;

pub fn check(text: &str) {
    let password = format!("{PASSWORD}{text}");
    let encoded = utf8_percent_encode(&password, NON_ALPHANUMERIC);
    let parameters = url::Parameters::of(&format!("postgres://ana:{encoded}@localhost/db")).expect("a valid URL");
    let config: tokio_postgres::Config = parameters.into_rest().parse().expect("the driver reads them");
    assert_eq!((config.get_user(), config.get_password()), (Some("ana"), Some(password.as_bytes())));

    url::Parameters::of(text).ok();
    // Without TLS, reading an address opens no file.
    if text.to_ascii_lowercase().contains("ssl") {
        return;
    }
    let separator = if text.contains('?') { '&' } else { '?' };
    let shown = match Address::parse(&format!("postgres://ana:{password}{separator}sslmode=disable")) {
        Ok(address) => address.to_string(),
        Err(error) => format!("{error} {error:?}"),
    };
    assert!(!shown.contains(PASSWORD), "{shown}");
}
