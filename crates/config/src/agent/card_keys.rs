//! The `verify` setting: where the keys are that an agent's card must be signed with.

use std::{fs::File, io::Read, path::Path};

use a2ax_client::CardKeys;
use a2ax_proto::AgentCard;

use super::AgentConfig;
use crate::Error;

impl AgentConfig {
    /// Checks a card that came from elsewhere, such as a file, against the keys in `verify`. Gives what its
    /// signature covers, or `None` if there are no keys.
    ///
    /// # Errors
    ///
    /// Fails if the keys cannot be read, or the card is unsigned or altered.
    pub async fn verify_card(&self, served: &[u8]) -> Result<Option<AgentCard>, Error> {
        if self.verify.is_none() {
            return Ok(None);
        }
        // This client only fetches keys, so its own address is never called.
        let config = Self {
            verify: self.verify.clone(),
            cacert: self.cacert.clone(),
            verify_tls: self.verify_tls,
            timeout: self.timeout,
            retries: self.retries,
            ..Self::new("card.invalid")
        };
        Ok(Some(config.into_builder()?.build()?.verify_card(served).await?))
    }

    /// A blank value is an error and not "no keys", so that an unset variable in a script does not turn the check off.
    pub(super) fn card_keys(&self) -> Result<Option<CardKeys>, Error> {
        let Some(given) = self.verify.as_deref().map(str::trim) else { return Ok(None) };
        let keys = match self.verify_file() {
            Some(path) => read(path)?,
            None if given.is_empty() => return Err(Error::CardKeys("`verify` is empty".into())),
            None => CardKeys::at(given).map_err(|error| Error::CardKeys(error.to_string()))?,
        };
        Ok(Some(keys))
    }

    /// The file that `verify` names, unless it is an address.
    pub(crate) fn verify_file(&self) -> Option<&Path> {
        let given = self.verify.as_deref()?.trim();
        (!given.is_empty() && !given.contains("://")).then(|| Path::new(given))
    }
}

/// A project's file may name a device that never ends, so no more is read than could be keys.
fn read(path: &Path) -> Result<CardKeys, Error> {
    let mut text = Vec::new();
    let bounded = |file: File| file.take(CardKeys::MAX_BYTES as u64 + 1).read_to_end(&mut text);
    File::open(path).and_then(bounded).map_err(Error::read(path))?;
    CardKeys::parse(&text).map_err(|why| Error::CardKeys(format!("cannot verify cards with {}: {why}", path.display())))
}
