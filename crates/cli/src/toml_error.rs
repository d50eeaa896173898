//! What a TOML parser says of a mistake, made fit to show.

/// Without the text that serde quotes when it is in the wrong place, since that may be a secret.
pub fn without_values(message: &str) -> String {
    match message.split_once("string \"").zip(message.rsplit_once("\", expected")) {
        Some(((before, _), (_, after))) => format!("{before}text, expected{after}"),
        None => message.trim().to_owned(),
    }
}
