//! The settings for signing requests for AWS.

#[cfg(feature = "aws")]
mod key_source;

use std::sync::Arc;

use a2ax_client::Authorizer;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, text::filled};

/// Signs requests for AWS (SigV4). It is used once it has a region.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct AwsConfig {
    /// The agent's region, such as `us-east-1`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
    /// The service to sign for, such as `execute-api` or `lambda`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = "bedrock-agentcore"))]
    pub service: Option<String>,
    /// The profile whose keys the AWS CLI gives, in place of those in variables. A project's file cannot name one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub profile: Option<String>,
    /// A project's file may be somebody else's, so it reaches only the keys in variables.
    #[serde(skip)]
    pub(crate) is_from_project: bool,
}

impl AwsConfig {
    pub(crate) fn is_unset(&self) -> bool {
        self.region.is_none() && self.service.is_none() && self.profile.is_none()
    }

    pub(super) fn or(self, other: Self) -> Self {
        Self {
            region: self.region.or(other.region),
            service: self.service.or(other.service),
            profile: self.profile.or(other.profile),
            is_from_project: self.is_from_project || other.is_from_project,
        }
    }

    /// No key is looked for until the first request.
    pub(super) fn read(&self) -> Result<Option<Arc<dyn Authorizer>>, Error> {
        match filled(&self.region) {
            Some(region) => self.signer(region).map(Some),
            None if self.is_unset() => Ok(None),
            None => Err(Error::AwsWithoutRegion),
        }
    }

    #[cfg(feature = "aws")]
    fn signer(&self, region: &str) -> Result<Arc<dyn Authorizer>, Error> {
        use a2ax_client::aws::{AGENTCORE, Signer};
        use key_source::KeySource;

        let source = match filled(&self.profile) {
            Some(profile) => KeySource::Profile(profile.to_owned()),
            None if self.is_from_project => KeySource::Variables,
            None => KeySource::VariablesOrCli,
        };
        Ok(Arc::new(Signer::new(region, filled(&self.service).unwrap_or(AGENTCORE), source)?))
    }

    #[cfg(not(feature = "aws"))]
    fn signer(&self, _: &str) -> Result<Arc<dyn Authorizer>, Error> {
        Err(a2ax_client::Error::Setting("this build cannot sign for AWS; it needs the feature `aws`".into()).into())
    }
}
