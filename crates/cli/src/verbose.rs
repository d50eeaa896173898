//! `-v`: every request and reply on stderr, after its time.

use a2ax_client::{Client, ClientBuilder};
use a2ax_config::wire_log;

use crate::output::Output;

/// Has `build` make a client that logs if the user asked for that.
pub fn build<E>(
    builder: ClientBuilder,
    output: &Output,
    build: impl FnOnce(ClientBuilder) -> Result<Client, E>,
) -> Result<Client, E> {
    if !output.verbose {
        return build(builder);
    }
    let output = output.clone();
    let now = || jiff::ZonedDateTime::now().strftime("[%m/%d/%Y %H:%M:%S%.3f]").to_string();
    wire_log::build(builder, move |line| output.log(&now(), line), build)
}
