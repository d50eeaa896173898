//! A bearer token that the application gives anew for each request.

use futures_util::future::BoxFuture;
use http::{HeaderMap, header};

use super::{Authorizer, Unauthorized, authenticator::bearer};
use crate::{Error, net::BoxError};

pub(super) struct TokenSource(pub Box<dyn Fn() -> BoxFuture<'static, Result<String, BoxError>> + Send + Sync>);

impl Authorizer for TokenSource {
    fn authorize<'a>(&'a self, _: Unauthorized<'a>) -> BoxFuture<'a, Result<HeaderMap, Error>> {
        Box::pin(async move {
            let failed =
                |why| Error::Token { why: format!("the token function failed: {why}"), transient: true, cause: None };
            let token = super::secret((self.0)().await.map_err(failed)?);
            let mut headers = HeaderMap::new();
            headers.insert(header::AUTHORIZATION, bearer(&token)?);
            Ok(headers)
        })
    }
}
