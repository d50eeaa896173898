//! Exports the [spans](a2ax_server::trace) of a server or a hub through OpenTelemetry.
//!
//! [`Export`] does all of it as the `OTEL_*` variables say. An application that has a tracer of its own
//! needs only [`layer`].
//!
//! ```
//! use a2ax_otel::Export;
//! use tracing_subscriber::prelude::*;
//!
//! let export = Export::from_env()?;
//! if let Some(export) = &export {
//!     tracing_subscriber::registry().with(export.layer()).init();
//! }
//! // Serve here. Dropping `export` afterwards sends the last spans.
//! # Ok::<(), a2ax_otel::Error>(())
//! ```

mod bridge;
mod export;
mod settings;

pub use bridge::layer;
pub use export::Export;
pub use settings::Error;
