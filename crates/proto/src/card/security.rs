//! A card's security blocks, which every SDK spells differently.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer, ser::SerializeMap};

use crate::{
    Fields, Json,
    wire::{Dialect, Lenient, Members, Read, Write, WriteObject, object, reads},
};

/// A way to authenticate to an agent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SecurityScheme {
    /// A key in a header, query parameter or cookie.
    ApiKey {
        /// Where it goes.
        location: ApiKeyLocation,
        /// Under which name.
        name: String,
        /// A note for people.
        description: Option<String>,
    },
    /// The `Authorization` header.
    Http {
        /// Such as `Bearer` or `Basic`.
        scheme: String,
        /// Such as `JWT`.
        bearer_format: Option<String>,
        /// A note for people.
        description: Option<String>,
    },
    /// An OAuth 2.0 access token.
    OAuth2 {
        /// How to get one.
        flows: Box<OAuthFlows>,
        /// The issuer's RFC 8414 metadata.
        metadata_url: Option<String>,
        /// A note for people.
        description: Option<String>,
    },
    /// A token from an OpenID Connect provider.
    OpenIdConnect {
        /// The provider's discovery document.
        url: String,
        /// A note for people.
        description: Option<String>,
    },
    /// A client certificate.
    MutualTls {
        /// A note for people.
        description: Option<String>,
    },
    /// A scheme that a2ax does not know, as the card gave it. The agent still requires it.
    Unsupported(Json),
}

/// Where an API key goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ApiKeyLocation {
    /// In a header.
    Header,
    /// In a query parameter.
    Query,
    /// In a cookie.
    Cookie,
}

/// The OAuth 2.0 flows that an issuer offers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OAuthFlows {
    /// For a user with a browser.
    pub authorization_code: Option<OAuthFlow>,
    /// For a program acting as itself.
    pub client_credentials: Option<OAuthFlow>,
    /// For a user on a device without a browser.
    pub device_code: Option<OAuthFlow>,
    /// Deprecated by the spec.
    pub implicit: Option<OAuthFlow>,
    /// Deprecated by the spec.
    pub password: Option<OAuthFlow>,
    /// Fields that a2ax does not know.
    pub extra: Fields,
}

/// The addresses and scopes of one OAuth 2.0 flow.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OAuthFlow {
    /// Where a user signs in.
    pub authorization_url: Option<String>,
    /// Where a device asks for a code.
    pub device_authorization_url: Option<String>,
    /// Where tokens are issued.
    pub token_url: Option<String>,
    /// Where tokens are renewed.
    pub refresh_url: Option<String>,
    /// Each scope with its description.
    pub scopes: BTreeMap<String, String>,
    /// Whether PKCE is required.
    pub pkce_required: bool,
    /// Fields that a2ax does not know.
    pub extra: Fields,
}

/// Schemes that a caller must satisfy together, by name, each with the scopes it needs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SecurityRequirement(pub BTreeMap<String, Vec<String>>);

impl ApiKeyLocation {
    /// As written in cards.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Header => "header",
            Self::Query => "query",
            Self::Cookie => "cookie",
        }
    }
}

object!(OAuthFlows, "OAuth flows" {
    authorization_code: "authorizationCode" | "authorization_code",
    client_credentials: "clientCredentials" | "client_credentials",
    device_code: "deviceCode" | "device_code",
    implicit: "implicit",
    password: "password",
    ..extra
});

object!(OAuthFlow, "an OAuth flow" {
    authorization_url: "authorizationUrl" | "authorization_url",
    device_authorization_url: "deviceAuthorizationUrl" | "device_authorization_url",
    token_url: "tokenUrl" | "token_url",
    refresh_url: "refreshUrl" | "refresh_url",
    scopes: "scopes" => required,
    pkce_required: "pkceRequired" | "pkce_required",
    ..extra
});

#[derive(Default)]
struct SchemeMembers {
    kind: String,
    description: Option<String>,
    location: Option<String>,
    name: Option<String>,
    scheme: Option<String>,
    bearer_format: Option<String>,
    flows: OAuthFlows,
    oauth2_metadata_url: Option<String>,
    open_id_connect_url: String,
    extra: Fields,
}

reads!(SchemeMembers, "a security scheme" {
    kind: "type" | "kind",
    description: "description",
    location: "location" | "in" | "in_",
    name: "name",
    scheme: "scheme",
    bearer_format: "bearerFormat" | "bearer_format",
    flows: "flows",
    oauth2_metadata_url: "oauth2MetadataUrl" | "oauth2_metadata_url",
    open_id_connect_url: "openIdConnectUrl" | "open_id_connect_url",
    ..extra
});

impl SecurityScheme {
    /// `None` for the names that mean "no authentication".
    pub(super) fn from_01_name(name: &str) -> Option<Self> {
        match name.to_ascii_lowercase().as_str() {
            "public" | "none" => None,
            "bearer" | "basic" => Some(Self::Http { scheme: name.to_owned(), bearer_format: None, description: None }),
            _ => Some(Self::Unsupported(Json::of(&Fields::from_iter([("type", name)])))),
        }
    }

    /// Reads the flat form with a `type`, or 1.0's form, which is wrapped in a key that names it.
    fn recognize(json: &Json) -> Option<Self> {
        let members =
            |json: &Json| serde_json::from_str(json.as_str()).ok().map(|Lenient::<SchemeMembers>(members)| members);
        let outer = members(json)?;
        let wrapped = outer.extra.iter().find_map(|(key, inner)| Self::of_kind(key, members(inner)?));
        wrapped.or_else(|| Self::of_kind(&outer.kind.clone(), outer))
    }

    fn of_kind(kind: &str, given: SchemeMembers) -> Option<Self> {
        let description = given.description;
        let kind = kind.to_ascii_lowercase().replace(['_', '-'], "");
        Some(match kind.trim_end_matches("securityscheme") {
            "apikey" => {
                let wanted = given.location.as_deref().unwrap_or("header");
                let places = [ApiKeyLocation::Header, ApiKeyLocation::Query, ApiKeyLocation::Cookie];
                let location = places.into_iter().find(|place| place.as_str().eq_ignore_ascii_case(wanted))?;
                Self::ApiKey { location, name: given.name?, description }
            }
            "http" | "httpauth" => {
                Self::Http { scheme: given.scheme?, bearer_format: given.bearer_format, description }
            }
            "oauth2" => {
                Self::OAuth2 { flows: Box::new(given.flows), metadata_url: given.oauth2_metadata_url, description }
            }
            "openidconnect" => Self::OpenIdConnect { url: given.open_id_connect_url, description },
            "mtls" | "mutualtls" => Self::MutualTls { description },
            _ => return None,
        })
    }
}

impl Read for SecurityScheme {
    fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let json = Json::deserialize(input)?;
        Ok(Self::recognize(&json).unwrap_or(Self::Unsupported(json)))
    }
}

impl Write for SecurityScheme {
    fn write<S: Serializer>(&self, dialect: Dialect, out: S) -> Result<S::Ok, S::Error> {
        let (key, kind) = match self {
            Self::ApiKey { .. } => ("apiKeySecurityScheme", "apiKey"),
            Self::Http { .. } => ("httpAuthSecurityScheme", "http"),
            Self::OAuth2 { .. } => ("oauth2SecurityScheme", "oauth2"),
            Self::OpenIdConnect { .. } => ("openIdConnectSecurityScheme", "openIdConnect"),
            Self::MutualTls { .. } => ("mtlsSecurityScheme", "mutualTLS"),
            Self::Unsupported(json) => return json.serialize(out),
        };
        SchemeObject { scheme: self, key, kind }.write(dialect, out)
    }
}

struct SchemeObject<'a> {
    scheme: &'a SecurityScheme,
    key: &'a str,
    kind: &'a str,
}

impl WriteObject for SchemeObject<'_> {
    fn write_members<M: SerializeMap>(&self, out: &mut Members<M>) -> Result<(), M::Error> {
        out.required(self.key, &SchemeFields { scheme: self.scheme, location_key: "location" })?;
        // Without the flat spelling, a2a-sdk 0.3 takes every scheme for mutual TLS.
        if out.dialect != Dialect::V1 {
            out.required("type", self.kind)?;
            SchemeFields { scheme: self.scheme, location_key: "in" }.write_members(out)?;
        }
        Ok(())
    }
}

struct SchemeFields<'a> {
    scheme: &'a SecurityScheme,
    location_key: &'a str,
}

impl WriteObject for SchemeFields<'_> {
    fn write_members<M: SerializeMap>(&self, out: &mut Members<M>) -> Result<(), M::Error> {
        let description = match self.scheme {
            SecurityScheme::ApiKey { location, name, description } => {
                out.required(self.location_key, location.as_str())?;
                out.required("name", name)?;
                description
            }
            SecurityScheme::Http { scheme, bearer_format, description } => {
                out.required("scheme", scheme)?;
                out.optional("bearerFormat", bearer_format)?;
                description
            }
            SecurityScheme::OAuth2 { flows, metadata_url, description } => {
                out.required("flows", &**flows)?;
                out.optional("oauth2MetadataUrl", metadata_url)?;
                description
            }
            SecurityScheme::OpenIdConnect { url, description } => {
                out.required("openIdConnectUrl", url)?;
                description
            }
            SecurityScheme::MutualTls { description } => description,
            SecurityScheme::Unsupported(_) => &None,
        };
        out.optional("description", description)
    }
}

impl SecurityRequirement {
    /// One scheme, without scopes.
    pub fn of(scheme: &str) -> Self {
        Self(BTreeMap::from([(scheme.to_owned(), Vec::new())]))
    }

    pub(super) fn write_all<M: SerializeMap>(all: &[Self], out: &mut Members<M>) -> Result<(), M::Error> {
        out.optional("securityRequirements", all)?;
        if out.dialect != Dialect::V1 {
            out.optional("security", &all.iter().map(|one| one.0.clone()).collect::<Vec<_>>())?;
        }
        Ok(())
    }
}

impl Read for SecurityRequirement {
    fn read<'de, D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Scopes {
            Bare(Option<Vec<String>>),
            Wrapped { list: Option<Vec<String>> },
        }

        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected a security requirement")]
        enum Schemes {
            Wrapped { schemes: BTreeMap<String, Scopes> },
            Bare(BTreeMap<String, Scopes>),
        }

        let (Schemes::Wrapped { schemes } | Schemes::Bare(schemes)) = Schemes::deserialize(input)?;
        let mut required = BTreeMap::new();
        for (name, Scopes::Bare(list) | Scopes::Wrapped { list }) in schemes {
            required.insert(name, list.unwrap_or_default());
        }
        Ok(Self(required))
    }
}

impl WriteObject for SecurityRequirement {
    fn write_members<M: SerializeMap>(&self, out: &mut Members<M>) -> Result<(), M::Error> {
        out.required("schemes", &WrappedScopes(&self.0))
    }
}

/// Writes each scheme's scopes under `list`, as protobuf needs them.
struct WrappedScopes<'a>(&'a BTreeMap<String, Vec<String>>);

impl WriteObject for WrappedScopes<'_> {
    fn write_members<M: SerializeMap>(&self, out: &mut Members<M>) -> Result<(), M::Error> {
        self.0.iter().try_for_each(|(name, scopes)| out.required(name, &("list", scopes)))
    }
}
